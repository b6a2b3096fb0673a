// What the host tells the kernels. ../structs.py mirrors these structs and Dtype, and edge/models/layout.py the other
// enums. ../cubin.py joins all kernel files into one source, with this one first.
//
// The structs lie in device memory, so one CUDA graph serves every frame and region, and one cubin every model. Looks,
// Inputs and Jobs come in arrays, with one for each place of the batch; blockIdx.y says which.

enum Dtype { ABSENT, FLOAT32, FLOAT16, INT32, INT64 };
enum BoxCoding {
    CORNERS, CENTER, GRID, NO_BOXES, ANCHOR, DISTRIBUTION, DISTANCES, ANCHOR_AFTER_SIGMOID, DARKNET, PRIOR
};
enum ScoreCoding { PLAIN, SQUARE_ROOT, SOFTMAX, LOGITS, WRAPPED, SIGMOID };
enum Role { VALUE, POINT_X, POINT_Y, LOGIT };

// An sm_53 block has 32768 registers, so 256 threads may use 128 each.
#define THREADS 256
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)

// How NV12 becomes blue, green and red: YuvFactors of edge/core/colour.py. All but `black` have 20 fractional bits.
struct YuvFactors {
    int black, from_y, blue_from_u, green_from_u, green_from_v, red_from_v;
};

// A frame, the region of it that the model sees, and where that lies in the network's input.
struct Look {
    const unsigned char* pixels;
    int nv12;
    YuvFactors yuv;
    int frame_width, frame_height;
    int region_x, region_y, region_width, region_height;
    int left, top, width, height;  // the resized region's rectangle in the input
    float zoom_x, zoom_y;          // frame pixels per input pixel, for boxes
    float step_x, step_y;          // the same for sampling, after the rectangle was rounded to whole pixels
};

// The network's input tensor for one frame, and how pixels are prepared for it.
struct Input {
    void* tensor;
    int dtype, width, height, channels, channels_last, stacked, rgb, pad;
    float mean[3], std[3];
};

// Columns of a table within a tensor: (row, column) is the element row * row_step + column * step.
struct Field {
    const void* data;
    int dtype, row_step, step;
};

// One column of an extra on one level. Its values are multiplied by `gain`, and then `shift` is added.
struct ExtraColumn {
    Field field;
    float gain, shift;
};

// Rows of the outputs that lie together and share a grid.
struct Level {
    Field boxes, scores, objectness, class_ids, row_count;
    int first_row, grid_width;
    float scale_x, scale_y, anchor_width, anchor_height;
};

struct Box {
    float x1, y1, x2, y2;
};

struct Candidate {
    Box box;  // in the input's pixels
    int class_id;
};

// What boxes are sorted by. The upper half is the score's bits, and the lower half the complement of the row's number.
// So a greater key is a better box or, of two with equal scores, the earlier one.
typedef unsigned long long Key;

// The start of a frame's result. `invalid` counts the rows that held impossible numbers.
struct Counts {
    int kept, candidates, invalid, unused;
};

// All that `decode` and `suppress` need for one frame: the model's head, the selection, and room to work in.
struct Job {
    const Level* levels;
    const ExtraColumn* extras;    // for each level, one for each extra column
    const int* roles;             // for each extra column
    const int* reported_as;       // for each class, the class that it is reported as, or -1
    const bool* with_nms;         // for each reported class, whether its boxes suppress each other
    Counts* counts;               // all zero between frames
    Key* keys;                    // of the candidates, in no order
    Candidate* candidates;        // by row
    Key* kept;                    // of the boxes that NMS has left, best first
    int level_count, rows, classes, extra_columns, bins, box_coding, score_coding, nms, top_k, limit, result_size;
    float min_score, objectness_floor, lowest_score, highest_score, iou, cell_offset;
};

// Halves are converted by instruction rather than through cuda_fp16.h, so the kernels need no headers.
#ifdef __CUDACC__
__device__ inline float from_half(unsigned short half) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

__device__ inline unsigned short to_half(float value) {
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}
#endif

__device__ inline float read(const Field& field, int row, int column) {
    int index = row * field.row_step + column * field.step;
    if (field.dtype == FLOAT32) return __ldg((const float*)field.data + index);
    if (field.dtype == FLOAT16) return from_half(__ldg((const unsigned short*)field.data + index));
    if (field.dtype == INT32) return __ldg((const int*)field.data + index);
    return __ldg((const long long*)field.data + index);
}

__device__ inline float sigmoid(float logit) { return 1.f / (1.f + expf(-logit)); }

__device__ inline int level_of(const Job& job, int row) {
    int level = 0;
    while (level + 1 < job.level_count && row >= job.levels[level + 1].first_row) level++;
    return level;
}

__device__ inline bool is_on_a_grid(const Job& job) {
    return job.box_coding != CORNERS && job.box_coding != CENTER && job.box_coding != NO_BOXES;
}

// These two turn a coordinate into the input's pixels. On a grid, it counts from the row's cell, and `row` from the
// level's start.
__device__ inline float input_x(const Job& job, const Level& level, int row, float x) {
    return (is_on_a_grid(job) ? x + row % level.grid_width : x) * level.scale_x;
}

__device__ inline float input_y(const Job& job, const Level& level, int row, float y) {
    return (is_on_a_grid(job) ? y + row / level.grid_width : y) * level.scale_y;
}

// These two turn the input's pixels into the frame's, counted from the region's corner.
__device__ inline float x_in_region(const Look& look, float x) { return (x - look.left) * look.zoom_x; }
__device__ inline float y_in_region(const Look& look, float y) { return (y - look.top) * look.zoom_y; }

__device__ inline float clip(float value, float most) { return fminf(fmaxf(value, 0.f), most); }

// Maps a box from the input's pixels to the frame's, and clips it to the region.
__device__ inline Box in_frame(const Look& look, const Box& box) {
    Box mapped = {look.region_x + clip(x_in_region(look, box.x1), look.region_width),
                  look.region_y + clip(y_in_region(look, box.y1), look.region_height),
                  look.region_x + clip(x_in_region(look, box.x2), look.region_width),
                  look.region_y + clip(y_in_region(look, box.y2), look.region_height)};
    return mapped;
}
