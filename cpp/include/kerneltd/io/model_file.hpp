// The envelope of a model file (docs/file-format.md), and its safe passage to and from disk.
#pragma once

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <random>
#include <utility>

#include "archive.hpp"

#if defined(_WIN32)
#include <io.h>
#else
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

namespace kerneltd {

/// Stored in files: never renumber.
enum class ModelKind : std::uint32_t {
  Predictor = 1,
  LinearLstd = 2,
  KernelLstd = 3,
  OskrlstdL2 = 4,
  OskrlstdL1 = 5,
  SparseLstd = 6,
};

inline const char* name_of(ModelKind kind) {
  constexpr const char* kNames[] = {"Predictor",  "LinearLstd", "KernelLstd",
                                    "OskrlstdL2", "OskrlstdL1", "SparseLstd"};
  const auto index = std::size_t(kind) - 1;
  return index < std::size(kNames) ? kNames[index] : "model of an unknown kind";
}

namespace model_file {

constexpr std::string_view kMagic = "kerneltd";

struct Header {
  char magic[8];
  std::uint32_t version;
  ModelKind kind;
  std::uint64_t file_size;
};

/// The CRC-32 of zlib and PNG, sixteen bytes at a time.
inline std::uint32_t checksum(std::string_view bytes) {
  static const auto tables = [] {
    std::array<std::array<std::uint32_t, 256>, 16> shifted{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t crc = byte;
      for (auto& table : shifted) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320u : 0);
        table[byte] = crc;
      }
    }
    return shifted;
  }();
  std::uint32_t crc = ~0u;
  for (; bytes.size() >= 16; bytes.remove_prefix(16)) {
    std::uint32_t words[4];
    std::memcpy(words, bytes.data(), 16);
    words[0] ^= std::exchange(crc, 0);
    for (int w = 3; w >= 0; --w) {
      const auto* table = &tables[12 - 4 * w];
      crc ^= (table[3][words[w] & 255] ^ table[2][words[w] >> 8 & 255]) ^
             (table[1][words[w] >> 16 & 255] ^ table[0][words[w] >> 24]);
    }
  }
  for (const unsigned char byte : bytes) crc = (crc >> 8) ^ tables[0][(crc ^ byte) & 255];
  return ~crc;
}

/// Completes `bytes`, which hold room for a Header and then the payload.
inline void seal(std::string& bytes, ModelKind kind, std::uint32_t version = kFormatVersion) {
  Header header{{}, version, kind, bytes.size() + 4};
  kMagic.copy(header.magic, 8);
  std::memcpy(bytes.data(), &header, sizeof header);
  const std::uint32_t crc = checksum(bytes);
  bytes.append(reinterpret_cast<const char*>(&crc), 4);
}

/// The header at the start of `bytes`, checked against the size of the whole file.
inline Header read_header(std::string_view bytes, std::uint64_t file_size) {
  if (bytes.substr(0, 8) != kMagic.substr(0, bytes.size())) {
    throw FormatError("this is not a kerneltd model file");
  }
  Header header;
  if (bytes.size() < sizeof header || file_size < sizeof header + 4) {
    throw FormatError("the model file is truncated: it has only " + std::to_string(file_size) +
                      " bytes");
  }
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.file_size != file_size) {
    throw FormatError("the model file is truncated or damaged: it has " +
                      std::to_string(file_size) + " bytes, but its header says " +
                      std::to_string(header.file_size));
  }
  return header;
}

/// A reader of the payload, once the file has proved whole and of this kind.
inline Archive unseal(std::string_view bytes, ModelKind kind) {
  const Header header = read_header(bytes, bytes.size());
  std::uint32_t crc;
  std::memcpy(&crc, bytes.data() + bytes.size() - 4, 4);
  bytes.remove_suffix(4);
  if (crc != checksum(bytes)) throw FormatError("the model file is damaged: its checksum is wrong");
  if (header.version < 1 || header.version > kFormatVersion) {
    throw FormatError("the model file has format version " + std::to_string(header.version) +
                      ", but this release reads versions 1 to " + std::to_string(kFormatVersion));
  }
  if (header.kind != kind) {
    throw FormatError(std::string("the model file holds a ") + name_of(header.kind) + ", not a " +
                      name_of(kind));
  }
  return Archive::reader(bytes.substr(sizeof header), header.version);
}

[[noreturn]] inline void fail(const char* action, const std::filesystem::path& path) {
  throw std::filesystem::filesystem_error(action, path, {errno, std::generic_category()});
}

inline std::string read(const std::filesystem::path& path) {
  // Reading a pipe would wait, where asking its size throws an error that says what it is.
  if (std::filesystem::is_other(path) || std::filesystem::is_directory(path))
    (void)std::filesystem::file_size(path);
  // The size is that of the open file, as another process may replace the one at `path`.
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const auto size = std::uint64_t(file.tellg());
  if (!file.seekg(0)) fail("cannot read", path);
  std::string bytes(std::min<std::uint64_t>(size, sizeof(Header)), '\0');
  if (!file.read(bytes.data(), std::streamsize(bytes.size()))) fail("cannot read", path);
  read_header(bytes, size);  // before taking in a large file of some other type
  bytes.resize(size);
  if (!file.read(bytes.data() + sizeof(Header), std::streamsize(size - sizeof(Header)))) {
    fail("cannot read", path);
  }
  return bytes;
}

/// The file that `path` leads to through any symbolic links, whether or not it exists.
inline std::filesystem::path resolved(std::filesystem::path path) {
  for (int links = 0; links < 40 && std::filesystem::is_symlink(path); ++links)
    path = path.parent_path() / std::filesystem::read_symlink(path);
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
}

/// Gives `draft` the permissions of `target`, and as far as we may its owner and group.
inline void copy_rights(const std::filesystem::path& target, const std::filesystem::path& draft) {
#if !defined(_WIN32)
  struct stat old;
  if (stat(target.c_str(), &old) == 0 && chown(draft.c_str(), old.st_uid, old.st_gid) != 0) {
    [[maybe_unused]] const int kept = chown(draft.c_str(), uid_t(-1), old.st_gid);
  }
#endif
  std::error_code ignored;
  std::filesystem::permissions(draft, std::filesystem::status(target).permissions(), ignored);
}

/// A rename outlasts a power cut only once its folder is synced. Not every file system can.
inline void sync_folder([[maybe_unused]] const std::filesystem::path& folder) {
#if !defined(_WIN32)
  const int handle = open(folder.c_str(), O_RDONLY);
  if (handle < 0) return;
  fsync(handle);
  close(handle);
#endif
}

/// Writes beside `path`, syncs and renames: a crash leaves the old file or the new one.
inline void write(const std::filesystem::path& path, std::string_view bytes) {
  namespace fs = std::filesystem;
  const fs::path target = resolved(path);  // a symbolic link stays a link
  std::error_code error;
  const fs::file_status old = fs::status(target, error);
  const auto refuse_with = [&](std::errc code) {
    throw fs::filesystem_error("cannot write", path, std::make_error_code(code));
  };
  // Renaming would destroy a device, pipe or socket, and takes no notice of a file's permissions.
  if (fs::is_other(old)) refuse_with(std::errc::operation_not_supported);
  if (fs::is_regular_file(old)) {
    const auto writers = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
    if ((old.permissions() & writers) == fs::perms::none ||
        !std::fstream(target, std::ios::in | std::ios::out | std::ios::binary))
      refuse_with(std::errc::permission_denied);
  }
  const fs::path draft =
      target.parent_path() / (".kerneltd-" + std::to_string(std::random_device()()) + ".tmp");
#if defined(_WIN32)
  std::FILE* file = _wfopen(draft.c_str(), L"wbx");
  const auto sync = [&] { return _commit(_fileno(file)); };
#else
  std::FILE* file = std::fopen(draft.c_str(), "wbx");
  const auto sync = [&] { return fsync(fileno(file)); };
#endif
  if (!file) fail("cannot write", path);
  if (fs::is_regular_file(old)) copy_rights(target, draft);
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() &&
                       std::fflush(file) == 0 && sync() == 0;
  if (std::fclose(file) == 0 && written) {
    fs::rename(draft, target, error);
    if (!error) return sync_folder(target.parent_path());
  } else {
    error.assign(errno, std::generic_category());
  }
  std::error_code ignored;
  fs::remove(draft, ignored);
  throw fs::filesystem_error("cannot write", path, error);
}

}  // namespace model_file
}  // namespace kerneltd
