// The short names by which a batch asks for a model of GPU. They follow from the name that the
// vendor reports, so a new card needs no entry in a list.

#pragma once

#include <string>
#include <string_view>

namespace tandem {

// In a job's requirements, this word asks for any device but the CPU.
inline constexpr std::string_view kAnyGpu = "gpu";

// A word names a model of GPU if it matches the first pattern and not the second, as cuda0 does.
inline constexpr const char* kGpuModelPattern = "[a-z]{1,20}[0-9][a-z0-9]{0,10}";
inline constexpr const char* kNumberedDevicePattern = "(cpu|gpu|cuda|rocm|xpu)[0-9].*";

// Returns the model for a vendor's name, or "" if the name has no model number: "NVIDIA H200 NVL"
// is h200, and "AMD Instinct MI325X" is mi325. KindOfDevice maps the model back to `kind`.
std::string ModelOfGpu(std::string_view kind, std::string_view name);

// Returns the standard spelling of a lower-case model, or "" if the word is not a model.
std::string SpellModel(std::string_view word);

// Returns the kind of device that a model belongs to. Any other word is returned unchanged.
std::string KindOfDevice(std::string_view word);

}  // namespace tandem
