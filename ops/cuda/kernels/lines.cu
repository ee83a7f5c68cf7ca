// Kernels that work along one axis.
#include "ops/cuda/kernels/lines.h"

#include "ops/cuda/kernels/elements.cuh"

namespace ingot::cuda {
namespace {

using Job = Lines::Job;
constexpr int kMaxTeam = 1024;

// A thread's place in its team, and the team's line. Neighbouring threads read neighbouring memory.
struct Member {
  int rank, team, spacing;  // the next member is `spacing` threads on
  bool has_line;
  int64_t line, length, first, stride;
};

// All of a block's threads call `work` equally often, so it may use barriers.
template <class Work>
__device__ void for_each_line(const Lines& job, SizeTable sizes, const Work& work) {
  const int64_t length = sizes.at(job.length, blockIdx.x);
  const int64_t inner = sizes.at(job.inner, blockIdx.x);
  const int64_t lines = sizes.at(job.outer, blockIdx.x) * inner;
  const int thread = threadIdx.x;
  const int teams = blockDim.x / job.team;
  take_turn();
  for (int64_t base = int64_t{blockIdx.y} * teams; base < lines; base += gridDim.y * teams) {
    const int64_t line = base + (job.contiguous ? thread / job.team : thread % teams);
    const Quotient place = divide(line, inner);
    work(Member{job.contiguous ? thread % job.team : thread / teams, job.team,
                job.contiguous ? 1 : teams, line < lines, line, line < lines ? length : 0,
                place.whole * length * inner + place.rest, inner});
  }
}

// Gives every member the combination of the team's values.
template <class T, class Combine>
__device__ T combine_team(const Member& member, T value, const Combine& combine) {
  __shared__ T values[kMaxTeam];
  __syncthreads();
  values[threadIdx.x] = value;
  for (int step = member.team / 2; step > 0; step /= 2) {
    __syncthreads();
    if (member.rank < step) {
      values[threadIdx.x] =
          combine(values[threadIdx.x], values[threadIdx.x + step * member.spacing]);
    }
  }
  __syncthreads();
  return values[threadIdx.x - member.rank * member.spacing];
}

// Calls `visit(index, value)` on this member's share of the line, with several loads in flight.
template <class Wide, class Visit>
__device__ void read_line(const Lines& job, SizeTable sizes, const Member& member,
                          const Visit& visit) {
  constexpr int kInFlight = 8;
  const int64_t first = sizes.at(job.input.start, blockIdx.x) + member.first;
  int64_t index = member.rank;
  if constexpr (std::is_floating_point_v<Wide>) {
    const float* line = static_cast<const float*>(job.input.data) + first;
    for (; job.input.type == DType::f32 && index + (kInFlight - 1) * member.team < member.length;
         index += kInFlight * member.team) {
      float values[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        values[i] = line[(index + i * member.team) * member.stride];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) visit(index + i * member.team, values[i]);
    }
  }
#pragma unroll 1
  for (; index < member.length; index += member.team) {
    visit(index, load<Wide>(job.input.data, job.input.type, first + index * member.stride));
  }
}

template <class Wide>
struct Candidate {
  Wide value;
  int64_t index;  // -1 before any element
};

// NaN beats every number, and the first of equals wins.
template <class Wide>
__device__ Candidate<Wide> better(bool largest, Candidate<Wide> a, Candidate<Wide> b) {
  const bool a_nan = apply(Function::is_nan, a.value), b_nan = apply(Function::is_nan, b.value);
  const bool tie = a.value == b.value || (a_nan && b_nan);
  const bool b_wins =
      tie ? b.index < a.index : b_nan || (largest ? b.value > a.value : b.value < a.value);
  return a.index < 0 || (b.index >= 0 && b_wins) ? b : a;
}

template <class Wide>
__global__ void __launch_bounds__(kMaxTeam, 1)
    select_in_lines(const __grid_constant__ Lines job, SizeTable sizes) {
  const bool largest = job.job == Job::max || job.job == Job::arg_max;
  const bool gives_index = job.job == Job::arg_min || job.job == Job::arg_max;
  const auto combine = [&](Candidate<Wide> a, Candidate<Wide> b) { return better(largest, a, b); };
  for_each_line(job, sizes, [&](const Member& member) {
    Candidate<Wide> best{0, -1};
    read_line<Wide>(job, sizes, member, [&](int64_t index, Wide value) {
      // The arg reductions pass over a NaN, unless it comes first.
      if (gives_index && index > 0 && apply(Function::is_nan, value)) return;
      best = combine(best, {value, index});
    });
    best = combine_team(member, best, combine);
    if (!member.has_line || member.rank != 0) return;
    const int64_t at = sizes.at(job.result.start, blockIdx.x) + member.line;
    if (gives_index) {
      static_cast<int64_t*>(job.result.data)[at] = greater<int64_t>(best.index, 0);
      return;
    }
    if (best.index < 0) {
      if constexpr (std::is_floating_point_v<Wide>) {
        best.value = largest ? -INFINITY : INFINITY;
      } else {
        best.value = job.of_no_integers;
      }
    }
    store(job.result.data, job.result.type, at, best.value);
  });
}

template <class Wide>
__global__ void __launch_bounds__(kMaxTeam, 1)
    accumulate_lines(const __grid_constant__ Lines job, SizeTable sizes) {
  const bool product = job.job == Job::product;
  const auto combine = [&](Wide a, Wide b) {
    return product ? apply(Function::multiply, a, b) : apply(Function::add, a, b);
  };
  for_each_line(job, sizes, [&](const Member& member) {
    Wide total = product ? 1 : 0;
    read_line<Wide>(job, sizes, member,
                    [&](int64_t, Wide value) { total = combine(total, value); });
    total = combine_team(member, total, combine);
    if (!member.has_line || member.rank != 0) return;
    if (job.job == Job::mean) total = apply<Wide>(Function::divide, total, member.length);
    store(job.result.data, job.result.type, sizes.at(job.result.start, blockIdx.x) + member.line,
          total);
  });
}

// Each member takes one stretch of the line, and starts from the sum of the stretches before it.
template <class Wide>
__global__ void __launch_bounds__(kMaxTeam, 1)
    scan_lines(const __grid_constant__ Lines job, SizeTable sizes) {
  __shared__ Wide totals[kMaxTeam];
  const int64_t input = sizes.at(job.input.start, blockIdx.x);
  const int64_t result = sizes.at(job.result.start, blockIdx.x);
  for_each_line(job, sizes, [&](const Member& member) {
    const int64_t stretch = divide_up(member.length, member.team);
    const auto walk = [&](Wide sum, bool writes) {
      const int64_t end = lesser(member.length, (member.rank + 1) * stretch);
      for (int64_t i = member.rank * stretch; i < end; ++i) {
        const int64_t at = member.first + (job.reverse ? member.length - 1 - i : i) * member.stride;
        const Wide before = sum;
        sum = apply(Function::add, sum, load<Wide>(job.input.data, job.input.type, input + at));
        if (writes)
          store(job.result.data, job.result.type, result + at, job.exclusive ? before : sum);
      }
      return sum;
    };
    __syncthreads();
    totals[threadIdx.x] = walk(0, false);
    __syncthreads();
    Wide sum = 0;
    for (int back = member.rank; back > 0; --back) {
      sum = apply(Function::add, sum, totals[threadIdx.x - back * member.spacing]);
    }
    walk(sum, true);
  });
}

__global__ void __launch_bounds__(kMaxTeam, 1)
    softmax_lines(const __grid_constant__ Lines job, SizeTable sizes) {
  const int64_t result = sizes.at(job.result.start, blockIdx.x);
  for_each_line(job, sizes, [&](const Member& member) {
    float peak = -INFINITY;
    read_line<float>(job, sizes, member, [&](int64_t, float x) { peak = fmaxf(peak, x); });
    peak = combine_team(member, peak, [](float a, float b) { return fmaxf(a, b); });
    float sum = 0;
    read_line<float>(job, sizes, member, [&](int64_t, float x) { sum += expf(x - peak); });
    sum = combine_team(member, sum, [](float a, float b) { return a + b; });
    const float log_sum = logf(sum);
    read_line<float>(job, sizes, member, [&](int64_t index, float x) {
      store_real(job.result.data, job.result.type, result + member.first + index * member.stride,
                 job.job == Job::softmax ? expf(x - peak) / sum : x - peak - log_sum);
    });
  });
}

auto kernel_for(const Lines& lines) {
  const bool real = lines.input.type == DType::f32 || lines.input.type == DType::f16;
  if (lines.job >= Job::softmax) return softmax_lines;
  if (lines.job == Job::scan) return real ? scan_lines<float> : scan_lines<int64_t>;
  if (lines.job >= Job::min) return real ? select_in_lines<float> : select_in_lines<int64_t>;
  return real ? accumulate_lines<float> : accumulate_lines<int64_t>;
}

}  // namespace

void launch(const Queue& queue, Lines lines, int64_t most_lines, int64_t longest) {
  constexpr int kElementsForEachMember = 8;
  // Teams of strided lines interleave, and enough of them must share a block to fill a sector.
  const int largest_team = lines.contiguous ? kMaxTeam : kBlockThreads / 16;
  while (lines.team < largest_team && lines.team * kElementsForEachMember < longest)
    lines.team *= 2;
  const int threads = greater(lines.team, kBlockThreads);
  launch_kernel(kernel_for(lines), queue,
                grid_of_sequences(queue, divide_up(most_lines, threads / lines.team), threads),
                lines);
}

}  // namespace ingot::cuda
