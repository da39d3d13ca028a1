// An ordinary CUDA C++ program: the runtime's API, a template, and a graph with a graph inside it.
#include <cstdio>
#include <nvtx3/nvToolsExt.h>
#include <vector>

template <typename T>
__global__ void add(T *values, T amount) {
    values[threadIdx.x] += amount;
}

int main() {
    std::vector<float> values(64);
    float *on_device;
    cudaStream_t stream;
    cudaGraph_t inner, outer;
    cudaGraphNode_t first, second;
    cudaGraphExec_t executable;
    cudaMalloc(&on_device, 256);
    cudaStreamCreate(&stream);
    cudaMemcpy(on_device, values.data(), 256, cudaMemcpyHostToDevice);

    nvtxRangePushA("loop");
    for (int i = 0; i < 10; i++) add<<<1, 64, 0, stream>>>(on_device, 1.0f);
    nvtxRangePop();

    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 3; i++) add<<<1, 64, 0, stream>>>(on_device, 1.0f);
    cudaStreamEndCapture(stream, &inner);
    cudaGraphCreate(&outer, 0);
    cudaGraphAddChildGraphNode(&first, outer, nullptr, 0, inner);
    cudaGraphAddChildGraphNode(&second, outer, &first, 1, inner);
    cudaGraphInstantiate(&executable, outer, 0);
    nvtxRangePushA("graph");
    for (int i = 0; i < 5; i++) cudaGraphLaunch(executable, stream);
    nvtxRangePop();

    cudaMemcpy(values.data(), on_device, 256, cudaMemcpyDeviceToHost);
    printf("%g\n", values[0]);
    return cudaDeviceReset();
}
