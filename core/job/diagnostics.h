// Lists the kinds of compiler event and the compile phases that a result's Diagnostics can hold.

#pragma once

#include <array>
#include <string_view>

#include "tandem/v1/result.pb.h"

namespace tandem {

// Accesses one of the lists in a Diagnostics message.
struct EventKind {
  // The name of one event. The field's name is its plural.
  std::string_view name;
  bool (v1::Diagnostics::*known)() const;
  const v1::CompilerEvents& (v1::Diagnostics::*list)() const;
  v1::CompilerEvents* (v1::Diagnostics::*mutable_list)();
};

inline constexpr std::array<EventKind, 4> kEventKinds = {{
    {"graph_break", &v1::Diagnostics::has_graph_breaks, &v1::Diagnostics::graph_breaks,
     &v1::Diagnostics::mutable_graph_breaks},
    {"recompile", &v1::Diagnostics::has_recompiles, &v1::Diagnostics::recompiles,
     &v1::Diagnostics::mutable_recompiles},
    {"cudagraph_skip", &v1::Diagnostics::has_cudagraph_skips, &v1::Diagnostics::cudagraph_skips,
     &v1::Diagnostics::mutable_cudagraph_skips},
    {"cudagraph_partition", &v1::Diagnostics::has_cudagraph_partitions,
     &v1::Diagnostics::cudagraph_partitions, &v1::Diagnostics::mutable_cudagraph_partitions},
}};

// The phases are in the order in which they run.
inline constexpr std::array kCompilePhases = {"dynamo", "aot_autograd", "inductor",
                                              "code_generation"};

}  // namespace tandem
