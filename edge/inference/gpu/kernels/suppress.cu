// Top-K, sorting, NMS and the result table. Each frame gets one block, since the threads of a block can synchronise,
// and a Nano has only one multiprocessor anyway.
// The work is at most 8 passes over the keys, and top_k times (limit + THREADS) comparisons of boxes.
// Its twin is edge/inference/cpu/suppress.py.

#define LARGEST_TOP_K 4096

// Returns a bound that exactly k of the keys reach. There must be more than k keys.
// It is a radix select: each pass decides one more byte of the bound, from the top.
__device__ inline Key top_k_bound(const Key* keys, int count, int k) {
    __shared__ int histogram[256], digit, above;
    Key bound = 0;
    Key decided = 0;  // a mask of the bytes of `bound` that are known
    for (int shift = 56; shift >= 0; shift -= 8) {
        histogram[threadIdx.x] = 0;
        __syncthreads();
        for (int i = threadIdx.x; i < count; i += THREADS) {
            if ((keys[i] & decided) == bound) atomicAdd(&histogram[keys[i] >> shift & 255], 1);
        }
        __syncthreads();
        int greater = 0;
        for (int i = threadIdx.x + 1; i < 256; i++) greater += histogram[i];
        if (greater < k && k <= greater + histogram[threadIdx.x]) {
            digit = threadIdx.x;
            above = greater;
        }
        __syncthreads();
        bound |= (Key)digit << shift;
        decided |= (Key)255 << shift;
        k -= above;
        bool exact = histogram[digit] == k;
        __syncthreads();
        if (exact) break;
    }
    return bound;
}

// Leaves the best min(count, k) keys in `sorted`, greatest first.
__device__ inline void sort_best(const Key* keys, int count, int k, Key* sorted) {
    __shared__ int filled;
    Key bound = count > k ? top_k_bound(keys, count, k) : 0;
    int size = 1;
    while (size < min(count, k)) size *= 2;
    for (int i = threadIdx.x; i < size; i += THREADS) sorted[i] = 0;
    if (threadIdx.x == 0) filled = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += THREADS) {
        if (keys[i] >= bound) sorted[atomicAdd(&filled, 1)] = keys[i];
    }
    __syncthreads();
    sort_in_block(sorted, size);
}

// Runs NMS on THREADS boxes at a time. Fills job.kept and returns its length.
__device__ inline int greedy_nms(const Job& job, const Key* sorted, int count) {
    int kept = 0;
    for (int start = 0; start < count && kept < job.limit; start += THREADS) {
        bool alive = start + (int)threadIdx.x < count;
        Key key = sorted[alive ? start + threadIdx.x : 0];
        Candidate mine = job.candidates[row_of(key)];
        if (!job.with_nms[mine.class_id]) mine.class_id = -1 - (int)threadIdx.x;  // alone in its class, it stays
        for (int first = 0; first < kept; first += THREADS) {
            alive = survives(mine, alive, job.candidates, job.kept + first, min(kept - first, THREADS), job.iou);
        }
        int position = nms_in_block(mine, alive, job.iou, kept);
        if (position >= 0 && position < job.limit) job.kept[position] = key;
        __syncthreads();
    }
    return min(kept, job.limit);
}

// Writes one row of the result: the box in the frame's pixels, the score, the class, and then the extras.
__device__ inline void write_row(const Look& look, const Job& job, Key key, float* result_row) {
    int row = row_of(key);
    const Candidate candidate = job.candidates[row];
    Box box = in_frame(look, candidate.box);
    result_row[0] = box.x1;
    result_row[1] = box.y1;
    result_row[2] = box.x2;
    result_row[3] = box.y2;
    result_row[4] = __uint_as_float(key >> 32);
    result_row[5] = candidate.class_id;
    if (job.extra_columns == 0) return;

    // Extras are read only for the boxes that are kept, so they cost NMS nothing.
    int level_index = level_of(job, row);
    const Level& level = job.levels[level_index];
    row -= level.first_row;
    for (int i = 0; i < job.extra_columns; i++) {
        const ExtraColumn& column = job.extras[level_index * job.extra_columns + i];
        float value = read(column.field, row, 0) * column.gain + column.shift;
        if (job.roles[i] == LOGIT) value = sigmoid(value);
        if (job.roles[i] == POINT_X) value = look.region_x + x_in_region(look, input_x(job, level, row, value));
        if (job.roles[i] == POINT_Y) value = look.region_y + y_in_region(look, input_y(job, level, row, value));
        result_row[6 + i] = value;
    }
}

// A frame's result is its Counts, and after them a table with a row for each kept box.
KERNEL suppress(const Look* __restrict__ looks, const Job* __restrict__ jobs, char* results) {
    __shared__ Key sorted[LARGEST_TOP_K];
    const Job job = jobs[blockIdx.y];
    Counts* result = (Counts*)(results + blockIdx.y * job.result_size);
    Counts counts = *job.counts;
    sort_best(job.keys, counts.candidates, job.top_k, sorted);

    int count = min(counts.candidates, job.top_k);
    counts.kept = job.nms ? greedy_nms(job, sorted, count) : min(count, job.limit);
    const Key* kept = job.nms ? job.kept : sorted;
    for (int i = threadIdx.x; i < counts.kept; i += THREADS) {
        write_row(looks[blockIdx.y], job, kept[i], (float*)(result + 1) + i * (6 + job.extra_columns));
    }
    if (threadIdx.x == 0) {
        const Counts zero = {0, 0, 0, 0};
        *result = counts;
        *job.counts = zero;
    }
}
