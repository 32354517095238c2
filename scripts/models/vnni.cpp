// Replaces ggml's two products of repacked Q4_0 weights with ones for processors that have AVX-512 VNNI.
// The integer sums are the same, so the results differ from ggml's only in how the floats are rounded.
#include <cstdint>
#include <cstring>
#include <immintrin.h>
#include <vector>

// Both hold blocks of 32 values, of 8 columns or of `rows` rows, interleaved 8 bytes at a time.
struct Weights { uint16_t scale[8]; uint8_t nibbles[128]; };
template <int rows> struct Inputs { uint16_t scale[rows]; int8_t values[4][rows][8]; };
struct Summary { float scale; int32_t offset; };

template <int rows>
static void eight_columns(int blocks, const Weights *w, const Inputs<rows> *in, const Summary *summary, float *out, size_t stride) {
    const __m512i low = _mm512_set1_epi8(15), sign = _mm512_set1_epi8(char(0x88));
    const __m512i twice = _mm512_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7);
    __m512 total[rows] = {};
    for (int b = 0; b < blocks; b++) {
        for (int line = 0; line < 3; line++) __builtin_prefetch(reinterpret_cast<const char *>(w + b) + 4096 + 64 * line);
        // The instruction wants unsigned weights, so each gains 8 here, and `offset` takes that back.
        const __m512i first = _mm512_loadu_si512(w[b].nibbles) ^ sign, second = _mm512_loadu_si512(w[b].nibbles + 64) ^ sign;
        const __m512i parts[4] = {first & low, second & low, _mm512_srli_epi16(first, 4) & low, _mm512_srli_epi16(second, 4) & low};
        const __m256 scales = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i *>(w[b].scale)));
        const __m512 scale = _mm512_permutexvar_ps(twice, _mm512_castps256_ps512(scales));
        for (int row = 0; row < rows; row++) {
            __m512i sum = _mm512_set1_epi32(summary[b * rows + row].offset);
            for (int part = 0; part < 4; part++) {
                int64_t eight;
                std::memcpy(&eight, in[b].values[part][row], 8);
                sum = _mm512_dpbusd_epi32(sum, parts[part], _mm512_set1_epi64(eight));
            }
            total[row] += _mm512_cvtepi32_ps(sum) * (scale * summary[b * rows + row].scale);
        }
    }
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < 8; column++) out[row * stride + column] = total[row][2 * column] + total[row][2 * column + 1];
}

template <int rows>
static void product(int blocks, float *out, size_t stride, const Weights *w, const Inputs<rows> *in, int groups, int columns) {
    std::vector<Summary> summary(size_t(groups) * blocks * rows);
    for (int b = 0; b < groups * blocks; b++)
        for (int row = 0; row < rows; row++) {
            int sum = 0;
            for (auto &part : in[b].values)
                for (int value : part[row]) sum += value;
            summary[b * rows + row] = {_cvtsh_ss(in[b].scale[row]), -4 * sum};  // A column has two lanes.
        }
    const int cached = 8;  // So many groups of rows stay in the cache while the weights pass by.
    for (int start = 0; start < groups; start += cached)
        for (int column = 0; column < columns; column += 8)
            for (int g = start; g < groups && g < start + cached; g++)
                eight_columns(blocks, w + column / 8 * blocks, in + g * blocks, &summary[g * blocks * rows], out + g * rows * stride + column, stride);
}

extern "C" void ggml_gemv_q4_0_8x8_q8_0(int n, float *out, size_t stride, const Weights *w, const Inputs<1> *in, int, int columns) {
    product(n / 32, out, stride, w, in, 1, columns);
}

extern "C" void ggml_gemm_q4_0_8x8_q8_0(int n, float *out, size_t stride, const Weights *w, const Inputs<4> *in, int rows, int columns) {
    product(n / 32, out, stride, w, in, rows / 4, columns);
}
