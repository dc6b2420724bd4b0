// nvidia-smi for the simulated machine: -L, -i, --query-gpu, --query-compute-apps, -lgc and -rgc.
// Queries are answered as with --format=csv,noheader,nounits. Fields that start with "simulator."
// exist only in the simulator.

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <sstream>

#include "machine.h"

namespace simulator {
namespace {

using Fields = std::map<std::string, std::string>;
using std::to_string;

// Prints the message and exits. Callers pass the exit status that the real nvidia-smi uses.
[[noreturn]] void Refuse(const std::string& message, int status = 2) {
  std::cout << message << "\n";
  std::exit(status);
}

std::string PciAddress(int card) {
  std::ostringstream address;
  address << "00000000:" << std::hex << std::uppercase << PciBus(card) << ":00.0";
  return address.str();
}

Fields FieldsOf(int card, const Settings& settings) {
  const CardState& state = StateOf(card);
  const bool is_busy =
      Clock::now() < state.busy_until.load() + FromSeconds(settings.idle_after_seconds);
  const bool is_capped = is_busy && settings.power_capped;
  const int unlocked_megahertz = is_busy ? kBusyMegahertz : kIdleMegahertz;
  const int locked_megahertz = state.locked_megahertz;
  const std::string megahertz =
      to_string(locked_megahertz != 0 ? locked_megahertz : unlocked_megahertz);
  // Bit 0 says that the card is idle, and bit 2 that it is at its power cap.
  const std::string reasons = "0x000000000000000" + to_string(is_capped ? 4 : is_busy ? 0 : 1);
  const uint64_t used_bytes = BytesOfOtherProcesses(card);
  return {{"index", to_string(card)},
          {"uuid", CardUuid(card)},
          {"name", settings.name},
          {"pci.bus_id", PciAddress(card)},
          {"driver_version", "580.95.05"},
          {"compute_cap", "9.0"},
          {"compute_mode", "Default"},
          {"mig.mode.current", settings.mig ? "Enabled" : "Disabled"},
          {"memory.total", to_string(settings.memory_bytes / kMebibyte)},
          {"memory.used", to_string(used_bytes / kMebibyte)},
          {"memory.free", to_string((settings.memory_bytes - used_bytes) / kMebibyte)},
          {"utilization.gpu", is_busy ? "100" : "0"},
          {"clocks.current.sm", megahertz},
          {"clocks.sm", megahertz},
          {"clocks.max.sm", to_string(kBusyMegahertz)},
          {"clocks.current.memory", to_string(kMemoryMegahertz)},
          {"temperature.gpu", is_busy ? "55" : "30"},
          {"power.draw", to_string(is_capped ? 700
                                   : is_busy ? 450
                                             : 70) +
                             ".00"},
          {"power.limit", "700.00"},
          {"clocks_event_reasons.active", reasons},
          {"clocks_throttle_reasons.active", reasons},
          {"clocks_event_reasons_counters.sw_power_cap",
           to_string(state.power_capped_nanoseconds / 1000)},
          {"clocks_event_reasons_counters.sw_thermal_slowdown", "0"},
          {"clocks_event_reasons_counters.hw_thermal_slowdown", "0"},
          {"clocks_event_reasons_counters.hw_power_brake_slowdown", "0"},
          {"ecc.errors.corrected.volatile.total", "0"},
          {"ecc.errors.uncorrected.volatile.total", "0"},
          {"gpu_recovery_action", "None"},
          {"remapped_rows.failure", "No"},
          {"simulator.launches", to_string(state.launches)},
          {"simulator.synchronizations", to_string(state.synchronizations)},
          {"simulator.graph_captures", to_string(state.graph_captures)},
          {"simulator.graph_launches", to_string(state.graph_launches)}};
}

void PrintRow(const Fields& fields, const std::string& query) {
  std::istringstream names(query);
  std::string row;
  for (std::string name; std::getline(names, name, ',');) {
    if (!fields.contains(name)) Refuse("Field \"" + name + "\" is not a valid field to query.");
    row += (row.empty() ? "" : ", ") + fields.at(name);
  }
  std::cout << row << "\n";
}

void PrintListing(int card, const Settings& settings) {
  std::cout << "GPU " << card << ": " << settings.name << " (UUID: " << CardUuid(card) << ")\n";
  if (!settings.mig) return;
  const uint64_t gigabytes = std::max<uint64_t>(1, settings.memory_bytes >> 30U);
  std::cout << "  MIG 3g." << gigabytes << "gb     Device  0: (UUID: " << InstanceUuid(card)
            << ")\n";
}

// Maps each option to its value, which follows an equals sign or is the next argument.
Fields ParseOptions(const std::vector<std::string>& arguments) {
  Fields options;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    if (const size_t equals = argument.find('='); equals != std::string::npos) {
      options[argument.substr(0, equals)] = argument.substr(equals + 1);
    } else {
      const bool has_value = (argument == "-i" || argument == "-lgc") && i + 1 < arguments.size();
      options[argument] = has_value ? arguments[++i] : "";
    }
  }
  return options;
}

void Answer(int card, const Settings& settings, const Fields& options) {
  if (options.contains("--query-gpu")) {
    PrintRow(FieldsOf(card, settings), options.at("--query-gpu"));
  } else if (options.contains("--query-compute-apps")) {
    for (const auto& [pid, bytes] : OtherProcessesOn(card)) {
      PrintRow({{"pid", to_string(pid)}, {"used_memory", to_string(bytes / kMebibyte)}},
               options.at("--query-compute-apps"));
    }
  } else if (options.contains("-lgc")) {
    const std::string& range = options.at("-lgc");
    StateOf(card).locked_megahertz = range.starts_with("tdp") ? kBusyMegahertz : std::stoi(range);
  } else if (options.contains("-rgc")) {
    StateOf(card).locked_megahertz = 0;
  } else if (options.empty() || options.contains("-L")) {
    PrintListing(card, settings);
  } else {
    Refuse("The simulated nvidia-smi does not know these options.");
  }
}

void Run(const Fields& options) {
  const Settings settings = ReadSettings();
  const std::string chosen = options.contains("-i") ? options.at("-i") : "";
  bool has_answered = false;
  for (int card = 0; card < settings.cards; ++card) {
    if (!chosen.empty() && chosen != to_string(card) && chosen != CardUuid(card)) continue;
    Answer(card, settings, options);
    has_answered = true;
  }
  if (!has_answered) Refuse("No devices were found", 6);
}

}  // namespace
}  // namespace simulator

int main(int argc, char** argv) {
  simulator::Run(simulator::ParseOptions({argv + 1, argv + argc}));
}
