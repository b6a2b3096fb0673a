// Colour conversion, resizing, padding and normalising, with a thread for a few pixels of the input.
// Its twin is edge/inference/cpu/letterbox.py. Linear sampling is in fixed point, to round as OpenCV does.

// A thread fills this many pixels below each other, which share the reading of the structs and the column's arithmetic.
#define ROWS_PER_THREAD 4

struct Pixel {
    int channel[3];  // blue, green, red
};

// Turns a fixed-point number with 20 fractional bits into a level from 0 to 255.
__device__ inline int to_level(int fixed) { return min(max(fixed >> 20, 0), 255); }

// Returns a pixel of the look's region.
// With the format known at compile time there is no branch, so the loads of a sample's pixels are in flight together.
template <bool NV12>
__device__ inline Pixel pixel_at(const Look& look, int x, int y) {
    x += look.region_x;
    y += look.region_y;
    if (!NV12) {
        const unsigned char* bgr = look.pixels + (y * look.frame_width + x) * 3;
        Pixel pixel = {{__ldg(bgr), __ldg(bgr + 1), __ldg(bgr + 2)}};
        return pixel;
    }
    const YuvFactors& yuv = look.yuv;
    const unsigned char* chroma = look.pixels + (look.frame_height + y / 2) * look.frame_width + (x & ~1);
    int u = __ldg(chroma) - 128, v = __ldg(chroma + 1) - 128;
    int luma = max(__ldg(look.pixels + y * look.frame_width + x) - yuv.black, 0) * yuv.from_y + (1 << 19);
    Pixel pixel = {{to_level(luma + yuv.blue_from_u * u),
                    to_level(luma + yuv.green_from_u * u + yuv.green_from_v * v),
                    to_level(luma + yuv.red_from_v * v)}};
    return pixel;
}

// The two pixels between which a sample falls, and the second's weight out of 2048.
struct Taps {
    int first, second, weight;
};

__device__ inline Taps taps(int position, float step, int size) {
    float source = clip((position + 0.5f) * step - 0.5f, size - 1);
    int first = (int)source;
    Taps result = {first, min(first + 1, size - 1), __float2int_rn((source - first) * 2048.f)};
    return result;
}

template <bool NV12>
__device__ inline Pixel sample_linear(const Look& look, int x, int y) {
    Taps across = taps(x, look.step_x, look.region_width);
    Taps down = taps(y, look.step_y, look.region_height);
    Pixel top_left = pixel_at<NV12>(look, across.first, down.first);
    Pixel top_right = pixel_at<NV12>(look, across.second, down.first);
    Pixel bottom_left = pixel_at<NV12>(look, across.first, down.second);
    Pixel bottom_right = pixel_at<NV12>(look, across.second, down.second);
    Pixel mixed;
#pragma unroll
    for (int i = 0; i < 3; i++) {
        int upper = (top_left.channel[i] * (2048 - across.weight) + top_right.channel[i] * across.weight) >> 4;
        int lower = (bottom_left.channel[i] * (2048 - across.weight) + bottom_right.channel[i] * across.weight) >> 4;
        mixed.channel[i] = ((upper * (2048 - down.weight) >> 16) + (lower * down.weight >> 16) + 2) >> 2;
    }
    return mixed;
}

// The pixels that Pillow's cubic filter covers for a sample. It widens as the picture shrinks.
struct Window {
    int first, end;
    float centre, shrink;

    __device__ Window(int position, float step, int size) {
        float reach = 2.f * fmaxf(step, 1.f);
        centre = (position + 0.5f) * step;
        shrink = 2.f / reach;
        first = max((int)(centre - reach + 0.5f), 0);
        end = min((int)(centre + reach + 0.5f), size);
    }

    __device__ float weight(int pixel) const {
        float x = fabsf((pixel - centre + 0.5f) * shrink);
        return x < 1.f ? (1.5f * x - 2.5f) * x * x + 1.f
             : x < 2.f ? ((2.5f - 0.5f * x) * x - 4.f) * x + 2.f
                       : 0.f;
    }
};

__device__ inline float rounded_level(float value) { return clip(floorf(value + 0.5f), 255.f); }

// Pillow rounds each row before it mixes the rows.
template <bool NV12>
__device__ inline Pixel sample_cubic(const Look& look, int x, int y) {
    const Window across(x, look.step_x, look.region_width);
    const Window down(y, look.step_y, look.region_height);
    float mixed[3] = {0.f, 0.f, 0.f};
    float total = 0.f;
    for (int row = down.first; row < down.end; row++) {
        float sums[3] = {0.f, 0.f, 0.f};
        float row_total = 0.f;
        float row_weight = down.weight(row);
        for (int column = across.first; column < across.end; column++) {
            Pixel pixel = pixel_at<NV12>(look, column, row);
            float weight = across.weight(column);
            row_total += weight;
            for (int i = 0; i < 3; i++) sums[i] += weight * pixel.channel[i];
        }
        total += row_weight;
        for (int i = 0; i < 3; i++) mixed[i] += row_weight * rounded_level(sums[i] / row_total);
    }
    Pixel pixel;
    for (int i = 0; i < 3; i++) pixel.channel[i] = (int)rounded_level(mixed[i] / total);
    return pixel;
}

// Returns a pixel's brightness by ITU-R BT.601, in fixed point with 15 fractional bits.
__device__ inline int grey_level(const Pixel& pixel) {
    return (pixel.channel[0] * 3735 + pixel.channel[1] * 19235 + pixel.channel[2] * 9798 + (1 << 14)) >> 15;
}

// Returns where one channel of a pixel lies in the input tensor.
__device__ inline int element_of(const Input& input, int column, int row, int channel) {
    if (input.channels_last) return (row * input.width + column) * input.channels + channel;
    if (!input.stacked) return (channel * input.height + row) * input.width + column;
    int plane = ((row & 1) * 2 + (column & 1)) * input.channels + channel;
    return (plane * (input.height >> 1) + (row >> 1)) * (input.width >> 1) + (column >> 1);
}

// Normalises a pixel, and writes it into the input tensor.
__device__ inline void write_pixel(const Input& input, int column, int row, Pixel pixel) {
    if (input.channels == 1) pixel.channel[0] = grey_level(pixel);
#pragma unroll
    for (int i = 0; i < 3; i++) {
        if (i == input.channels) break;
        float value = ((input.rgb ? pixel.channel[2 - i] : pixel.channel[i]) - input.mean[i]) / input.std[i];
        int element = element_of(input, column, row, i);
        if (input.dtype == FLOAT16) {
            ((unsigned short*)input.tensor)[element] = to_half(value);
        } else {
            ((float*)input.tensor)[element] = value;
        }
    }
}

// Writes this thread's pixels of the input tensor.
template <bool CUBIC, bool NV12>
__device__ inline void fill_rows(const Look& look, const Input& input) {
    int index = blockIdx.x * THREADS + threadIdx.x;
    int column = index % input.width;
    int first_row = index / input.width * ROWS_PER_THREAD;
    int end_row = min(first_row + ROWS_PER_THREAD, input.height);
    int x = column - look.left;
#pragma unroll 1
    for (int row = first_row; row < end_row; row++) {
        int y = row - look.top;
        Pixel pixel = {{input.pad, input.pad, input.pad}};
        if (x >= 0 && x < look.width && y >= 0 && y < look.height) {
            pixel = CUBIC ? sample_cubic<NV12>(look, x, y) : sample_linear<NV12>(look, x, y);
        }
        write_pixel(input, column, row, pixel);
    }
}

template <bool CUBIC>
__device__ inline void fill_input(const Look* __restrict__ looks, const Input* __restrict__ inputs) {
    const Look look = looks[blockIdx.y];
    const Input input = inputs[blockIdx.y];
    if (look.nv12) {
        fill_rows<CUBIC, true>(look, input);
    } else {
        fill_rows<CUBIC, false>(look, input);
    }
}

KERNEL letterbox_linear(const Look* __restrict__ looks, const Input* __restrict__ inputs) {
    fill_input<false>(looks, inputs);
}

KERNEL letterbox_cubic(const Look* __restrict__ looks, const Input* __restrict__ inputs) {
    fill_input<true>(looks, inputs);
}
