/* Shows as many frames as its argument says, with SDL's own renderer, which opens OpenGL itself. */
#include <SDL2/SDL.h>

int main(int argc, char **argv)
{
	SDL_Window *window = argc == 2 && SDL_Init(SDL_INIT_VIDEO) == 0
				     ? SDL_CreateWindow("frames", 0, 0, 64, 64, SDL_WINDOW_OPENGL)
				     : NULL;
	SDL_Renderer *renderer =
		window ? SDL_CreateRenderer(window, -1, SDL_RENDERER_ACCELERATED) : NULL;

	if (!renderer) {
		SDL_Log("no renderer: %s", SDL_GetError());
		return 1;
	}
	for (int left = SDL_atoi(argv[1]); left > 0; left--) {
		SDL_RenderClear(renderer);
		SDL_RenderPresent(renderer);
	}
	SDL_Quit();
	return 0;
}
