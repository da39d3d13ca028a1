/* Ten parallel regions, which LLVM's runtime reports as frames after the fact. */
int main(void) {
    long sum = 0;
    for (int round = 0; round < 10; round++) {
#pragma omp parallel for reduction(+ : sum) num_threads(2) schedule(dynamic, 1000)
        for (int i = 0; i < 100000; i++) sum += i % 2;
    }
    return sum != 500000;
}
