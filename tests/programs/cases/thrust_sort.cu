#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <iostream>

struct Square {
    __device__ int operator()(int x) const { return x * x; }
};

int main() {
    thrust::host_vector<int> host(3000);
    for (int i = 0; i < 3000; ++i) host[i] = i * 7919 % 101 - 50;
    thrust::device_vector<int> x = host;
    thrust::transform(x.begin(), x.end(), x.begin(), Square());
    thrust::sort(x.begin(), x.end());
    std::cout << x[0] << " " << x[1500] << " " << thrust::reduce(x.begin(), x.end()) << "\n";
    thrust::inclusive_scan(x.begin(), x.end(), x.begin());
    std::cout << x[2000] << "\n";
}
