// The 256 printable characters that stand for bytes in a byte-level vocabulary.
#pragma once

#include <array>
#include <cstdint>

namespace ingot {

// A byte that is visible in Latin-1 stands for itself; the others take U+0100 onwards, in order.
inline constexpr auto kCharacterOfByte = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = visible ? byte : spare++;
  }
  return characters;
}();

// -1 for a character that stands for no byte.
inline constexpr auto kByteOfCharacter = [] {
  std::array<int16_t, kCharacterOfByte[0xAD] + 1> bytes{};
  bytes.fill(-1);
  for (int byte = 0; byte < 256; ++byte) bytes[kCharacterOfByte[byte]] = static_cast<int16_t>(byte);
  return bytes;
}();

}  // namespace ingot
