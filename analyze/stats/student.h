/* Student's t distribution. */
#pragma once

/* The probability that Student's t exceeds @t, and the t that is exceeded with probability @p. */
double t_upper_tail(double t, double freedom);
double t_critical(double p, double freedom);
