#include "base/compression.h"

#define ZLIB_CONST
#include <zlib.h>

namespace tandem {
namespace {

Bytef* Writable(std::string& bytes) { return reinterpret_cast<Bytef*>(bytes.data()); }
const Bytef* Readable(std::string_view bytes) {
  return reinterpret_cast<const Bytef*>(bytes.data());
}

}  // namespace

absl::StatusOr<std::string> Compress(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string compressed(size, '\0');
  if (compress(Writable(compressed), &size, Readable(bytes), bytes.size()) != Z_OK) {
    return absl::ResourceExhaustedError("not enough memory to compress the data");
  }
  compressed.resize(size);
  return compressed;
}

absl::StatusOr<std::string> Gzip(std::string_view bytes, GzipFor goal) {
  constexpr int kWithGzipHeader = 16;
  constexpr int kUsualMemoryLevel = 8;
  z_stream stream{};
  if (bytes.size() > INT32_MAX ||
      deflateInit2(&stream, goal == GzipFor::kSpeed ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION,
                   Z_DEFLATED, MAX_WBITS + kWithGzipHeader, kUsualMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return absl::ResourceExhaustedError("not enough memory to compress the data");
  }
  std::string compressed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = Readable(bytes);
  stream.avail_in = bytes.size();
  stream.next_out = Writable(compressed);
  stream.avail_out = compressed.size();
  const int code = deflate(&stream, Z_FINISH);
  compressed.resize(stream.total_out);
  deflateEnd(&stream);
  if (code != Z_STREAM_END) return absl::InternalError("zlib could not compress the data");
  return compressed;
}

absl::StatusOr<std::string> Decompress(std::string_view compressed, size_t size) {
  // A zlib stream cannot expand by more than this factor.
  constexpr size_t kMaxExpansion = 1032;
  if (size <= kMaxExpansion * compressed.size()) {
    std::string bytes(size, '\0');
    uLongf written = size;
    const int code = uncompress(Writable(bytes), &written, Readable(compressed), compressed.size());
    if (code == Z_OK && written == size) return bytes;
  }
  return absl::DataLossError("the compressed data is damaged");
}

}  // namespace tandem
