#pragma once

// Each target takes any bytes. It returns if the product served or refused them, and throws if it broke a
// promise.

#include <stdexcept>
#include <string>
#include <string_view>

namespace perfcore::fuzz {

void apmt(std::string_view input);
void capabilities(std::string_view input);
void configuration(std::string_view input);
void descriptions(std::string_view input);
void direct(std::string_view input);
void events(std::string_view input);
void requests(std::string_view input);
void sequences(std::string_view input);

inline void require(bool holds, std::string_view promise, std::string_view evidence = "") {
    if (!holds) throw std::logic_error(std::string(promise) + ": " + std::string(evidence));
}

}  // namespace perfcore::fuzz
