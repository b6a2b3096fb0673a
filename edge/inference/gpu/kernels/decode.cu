// Scores each row of the outputs in a thread of its own, and lists those that pass as candidates.
// Its twin is edge/inference/cpu/decode.py.

#define IMPOSSIBLE (-1.f)
#define FAR 1e9f  // pixels: beyond any frame, to which boxes are clipped
#define CENTRE_VARIANCE 0.1f
#define SIZE_VARIANCE 0.2f

struct Scored {
    float score;  // IMPOSSIBLE if the row holds numbers that no working engine gives
    int class_id;
};

__device__ inline bool is_score(const Job& job, float value) {
    return value >= job.lowest_score && value <= job.highest_score;
}

// Undoes the codings that concern one score alone.
__device__ inline float plain_score(const Job& job, float score) {
    if (job.score_coding == SIGMOID) return sigmoid(score);
    if (job.score_coding == WRAPPED && score < job.lowest_score) return score + 1.f;
    return score;
}

// Returns the highest of a row's scores.
// With the type known at compile time, the loop has no branch, so its loads are in flight together.
template <int DTYPE>
__device__ inline Scored best_class(const Job& job, Field scores, int row) {
    scores.dtype = DTYPE;
    Scored best = {read(scores, row, 0), 0};
    bool has_nan = best.score != best.score;
#pragma unroll 16
    for (int i = 1; i < job.classes; i++) {
        float score = read(scores, row, i);
        has_nan |= score != score;
        if (score > best.score) {
            best.score = score;
            best.class_id = i;
        }
    }
    if (job.score_coding == SOFTMAX) {
        float sum = 0.f;
#pragma unroll 4
        for (int i = 0; i <= job.classes; i++) sum += expf(read(scores, row, i) - best.score);
        best.score = 1.f / sum;
    }
    best.score = plain_score(job, best.score);
    if (has_nan) best.score = IMPOSSIBLE;
    return best;
}

// Returns the score and class of a row that names its class itself.
__device__ inline Scored given_class(const Job& job, const Level& level, int row) {
    float id = read(level.class_ids, row, 0);
    bool exists = id >= 0.f && id < job.classes;
    Scored given = {plain_score(job, read(level.scores, row, 0)), exists ? (int)id : 0};
    if (!exists && !(given.score <= job.min_score)) given.score = IMPOSSIBLE;  // an empty row may have any class
    return given;
}

// Returns the final score and class of a detector's row. `row` counts within the level.
__device__ inline Scored score_row(const Job& job, const Level& level, int row) {
    const Scored nothing = {0.f, 0};
    const Scored impossible = {IMPOSSIBLE, 0};
    if (level.row_count.dtype != ABSENT && row >= read(level.row_count, 0, 0)) return nothing;
    float objectness = 1.f;
    if (level.objectness.dtype != ABSENT) {
        objectness = read(level.objectness, row, 0);
        if (job.score_coding == SIGMOID) objectness = sigmoid(objectness);
        if (!is_score(job, objectness)) return impossible;
        if (objectness <= job.objectness_floor) return nothing;  // nearly every row ends here, after one load
    }
    Scored scored = level.class_ids.dtype != ABSENT ? given_class(job, level, row)
                    : level.scores.dtype == FLOAT16 ? best_class<FLOAT16>(job, level.scores, row)
                    : level.scores.dtype == FLOAT32 ? best_class<FLOAT32>(job, level.scores, row)
                                                    : impossible;
    if (!is_score(job, scored.score)) return impossible;
    scored.score = fmaxf(scored.score, 0.f) * objectness;
    scored.score = fminf(job.score_coding == SQUARE_ROOT ? sqrtf(scored.score) : scored.score, 1.f);
    return scored;
}

// Returns the score of a classifier's row, which stands for one class.
// Each block works out the softmax's divisor for itself, so all its threads must make this call.
__device__ inline Scored score_class(const Job& job, const Field scores, int row) {
    __shared__ float maxima[THREADS], sums[THREADS];
    Scored scored = {plain_score(job, read(scores, min(row, job.rows - 1), 0)), row};
    if (job.score_coding == LOGITS) {
        float greatest = read(scores, 0, 0);
        float sum = 0.f;
        for (int i = threadIdx.x; i < job.rows; i += THREADS) greatest = fmaxf(greatest, read(scores, i, 0));
        maxima[threadIdx.x] = greatest;
        __syncthreads();
        for (int i = 0; i < THREADS; i++) greatest = fmaxf(greatest, maxima[i]);
        for (int i = threadIdx.x; i < job.rows; i += THREADS) sum += expf(read(scores, i, 0) - greatest);
        sums[threadIdx.x] = sum;
        __syncthreads();
        sum = 0.f;
        for (int i = 0; i < THREADS; i++) sum += sums[i];
        scored.score = expf(scored.score - greatest) / sum;
    }
    scored.score = is_score(job, scored.score) ? fminf(scored.score, 1.f) : IMPOSSIBLE;
    return scored;
}

// Returns a side's distance from the cell's point, in cells. Of a distribution, that is the mean.
__device__ inline float distance_of_side(const Job& job, const Level& level, int row, int side) {
    if (job.box_coding == DISTANCES) return read(level.boxes, row, side);
    int first = side * job.bins;
    float greatest = read(level.boxes, row, first);
    for (int i = 1; i < job.bins; i++) greatest = fmaxf(greatest, read(level.boxes, row, first + i));
    float sum = 0.f, weighted_sum = 0.f;
    for (int i = 0; i < job.bins; i++) {
        float weight = expf(read(level.boxes, row, first + i) - greatest);
        sum += weight;
        weighted_sum += i * weight;
    }
    return weighted_sum / sum;
}

__device__ inline Box around(float x, float y, float width, float height) {
    Box box = {x - width / 2.f, y - height / 2.f, x + width / 2.f, y + height / 2.f};
    return box;
}

// Returns two opposite corners of a row's box, in the input's pixels.
__device__ inline Box corners_of(const Job& job, const Level& level, int row) {
    if (job.box_coding == DISTANCES || job.box_coding == DISTRIBUTION) {
        Box box = {input_x(job, level, row, job.cell_offset - distance_of_side(job, level, row, 0)),
                   input_y(job, level, row, job.cell_offset - distance_of_side(job, level, row, 1)),
                   input_x(job, level, row, job.cell_offset + distance_of_side(job, level, row, 2)),
                   input_y(job, level, row, job.cell_offset + distance_of_side(job, level, row, 3))};
        return box;
    }
    float coded[4];
#pragma unroll
    for (int i = 0; i < 4; i++) coded[i] = read(level.boxes, row, i);
    if (job.box_coding == PRIOR) {
        return around(input_x(job, level, row, 0.5f) + CENTRE_VARIANCE * coded[0] * level.anchor_width,
                      input_y(job, level, row, 0.5f) + CENTRE_VARIANCE * coded[1] * level.anchor_height,
                      expf(SIZE_VARIANCE * coded[2]) * level.anchor_width,
                      expf(SIZE_VARIANCE * coded[3]) * level.anchor_height);
    }
    if (job.box_coding == DARKNET) {
        return around(input_x(job, level, row, sigmoid(coded[0])), input_y(job, level, row, sigmoid(coded[1])),
                      expf(coded[2]) * level.anchor_width, expf(coded[3]) * level.anchor_height);
    }
    if (job.box_coding == ANCHOR || job.box_coding == ANCHOR_AFTER_SIGMOID) {
#pragma unroll
        for (int i = 0; i < 4; i++) coded[i] = 2.f * (job.box_coding == ANCHOR ? sigmoid(coded[i]) : coded[i]);
        return around(input_x(job, level, row, coded[0] - 0.5f), input_y(job, level, row, coded[1] - 0.5f),
                      coded[2] * coded[2] * level.anchor_width, coded[3] * coded[3] * level.anchor_height);
    }
    float x = input_x(job, level, row, coded[0]);
    float y = input_y(job, level, row, coded[1]);
    if (job.box_coding == GRID) return around(x, y, expf(coded[2]) * level.scale_x, expf(coded[3]) * level.scale_y);
    if (job.box_coding == CENTER) return around(x, y, coded[2] * level.scale_x, coded[3] * level.scale_y);
    Box box = {x, y, coded[2] * level.scale_x, coded[3] * level.scale_y};
    return box;
}

// Sets `box` to a row's top left and bottom right corners, and returns whether they are finite.
__device__ inline bool decode_box(const Job& job, const Level& level, int row, Box& box) {
    if (job.box_coding == NO_BOXES) {
        box.x1 = box.y1 = -FAR;
        box.x2 = box.y2 = FAR;
        return true;
    }
    const Box corners = corners_of(job, level, row);
    box.x1 = fminf(corners.x1, corners.x2);
    box.y1 = fminf(corners.y1, corners.y2);
    box.x2 = fmaxf(corners.x1, corners.x2);
    box.y2 = fmaxf(corners.y1, corners.y2);
    return isfinite(corners.x1) && isfinite(corners.y1) && isfinite(corners.x2) && isfinite(corners.y2);
}

KERNEL decode(const Look* __restrict__ looks, const Job* __restrict__ jobs) {
    const Job job = jobs[blockIdx.y];
    int row = blockIdx.x * THREADS + threadIdx.x;
    const Level level = job.levels[level_of(job, row)];

    Scored scored;
    if (job.box_coding == NO_BOXES) scored = score_class(job, level.scores, row);
    if (row >= job.rows) return;
    if (job.box_coding != NO_BOXES) scored = score_row(job, level, row - level.first_row);
    if (scored.score == IMPOSSIBLE) atomicAdd(&job.counts->invalid, 1);
    if (scored.score <= job.min_score) return;

    Candidate candidate;
    candidate.class_id = job.reported_as[scored.class_id];
    if (candidate.class_id < 0) return;
    if (!decode_box(job, level, row - level.first_row, candidate.box)) {
        atomicAdd(&job.counts->invalid, 1);
        return;
    }
    Box visible = in_frame(looks[blockIdx.y], candidate.box);
    if (visible.x2 <= visible.x1 || visible.y2 <= visible.y1) return;  // all in the padding

    job.candidates[row] = candidate;
    job.keys[atomicAdd(&job.counts->candidates, 1)] = (Key)__float_as_uint(scored.score) << 32 | ~(unsigned)row;
}
