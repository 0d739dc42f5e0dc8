// C++ names of several kinds, in a known chain of calls, for stepper.c.
#include <signal.h>
#include <unistd.h>

#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

namespace game {
template <typename T> struct Pool {
	__attribute__((noinline)) void operator()(T item, const char *name) const
	{
		USE(item);
		USE(name);
	}
};
} // namespace game

namespace {
__attribute__((noinline)) void load(int level)
{
	game::Pool<int>()(level, "level");
	USE(0);
}
} // namespace

int main()
{
	kill(getpid(), SIGSTOP);
	load(7);
	kill(getpid(), SIGSTOP);
}
