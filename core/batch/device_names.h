// The short names by which a batch asks for a model of GPU. They follow from the name that the
// vendor reports, so a new card needs no entry in a list.

#pragma once

#include <string>
#include <string_view>

namespace tandem {

// In a job's requirements, any device but the CPU.
inline constexpr std::string_view kAnyGpu = "gpu";

// "NVIDIA H200 NVL" is h200, "AMD Instinct MI325X" is mi325, and "Intel(R) Arc(TM) B580 Graphics"
// is arcb580. Empty if the name has no model number. KindOfDevice of the result is `kind`.
std::string ModelOfGpu(std::string_view kind, std::string_view name);

// The proper spelling of a lower-case word that has the form of a model; otherwise empty.
std::string SpellModel(std::string_view word);

// The kind of device that a model belongs to. Any other word is returned as it is.
std::string KindOfDevice(std::string_view word);

}  // namespace tandem
