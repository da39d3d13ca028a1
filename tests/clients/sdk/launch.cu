// rangemark.h in CUDA C++, also in a function that is compiled for the device too.
#include <rangemark.h>

#include <string>

__host__ __device__ int twice(int number) {
    RANGEMARK_SCOPE("twice", rangemark_int("number", number));
    return 2 * number;
}

__global__ void kernel(int number) {
    if (twice(number) < 0) __trap();
}

static void launch(const std::string &name) {
    RANGEMARK_SCOPE(name);
    kernel<<<1, 1>>>(twice(1));
}

int main() {
    RANGEMARK_SCOPE("main");
    launch("first");
    launch("second");
    return cudaDeviceSynchronize();
}
