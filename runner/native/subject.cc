#include "runner/native/subject.h"

#include <c10/core/GradMode.h>
#include <torch/version.h>

#include <fstream>
#include <iostream>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "runner/native/channel.h"
#include "runner/native/device.h"
#include "runner/native/failure.h"
#include "runner/native/inspection.h"
#include "runner/native/new_inputs.h"
#include "runner/native/program.h"
#include "runner/native/summaries.h"
#include "runner/native/timing.h"

namespace tandem::native {
namespace {

Json ReadJson(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw Failure(kInfra, "tandem-native cannot read " + path);
  return Json::parse(file);
}

Json Unavailable(const std::string& message) {
  return {{"kind", "unavailable"}, {"message", message}};
}

bool LacksKernel(const std::string& message) {
  for (const char* text :
       {"not implemented for 'Half'", "not implemented for 'BFloat16'", "Unsupported dtype "}) {
    if (message.find(text) != std::string::npos) return true;
  }
  return false;
}

// Writes the submodule outputs that recorder.py collects, under keys such as "layer1.conv#0".
Json WriteRecords(const Json& request, const c10::IValue& records) {
  std::vector<Output> outputs;
  std::vector<std::string> modules;
  for (const auto& record : records.toGenericDict()) {
    const std::string& key = record.key().toStringRef();
    outputs.push_back({"output['" + key + "']", record.value().toTensor()});
    modules.push_back(key.substr(0, key.rfind('#')));
  }
  Json messages = WriteOutputs(request, outputs);
  for (size_t i = 0; i < modules.size(); ++i) messages[i]["module"] = modules[i];
  return messages;
}

class Subject {
 public:
  explicit Subject(Json manifest) : manifest_(std::move(manifest)) {}

  // Returns a SubjectReply. `start` is the time at which the request arrived.
  Json Answer(const Json& request, double start) {
    Json reply;
    try {
      reply = Dispatch(request);
    } catch (const std::exception& error) {
      std::cerr << error.what() << '\n';
      const auto failures = [](const Json& memory) {
        return memory.value("failed_allocations", 0);
      };
      const bool allocation_failed = failures(DescribeMemory(device_)) > failures(memory_);
      reply = {{"failure", ToFailure(error, allocation_failed)}};
    }
    if (!reply.contains("time")) {
      memory_ = DescribeMemory(device_);
      if (!memory_.empty()) reply["device_memory"] = memory_;
    }
    reply["busy_seconds"] = Now() - start;
    return reply;
  }

 private:
  Json Dispatch(const Json& request) {
    if (!timer_) {
      device_ = OpenDevice(manifest_.at("settings"));
      timer_.emplace(device_, /*cold_cache=*/is_operator());
    }
    if (request.contains("load")) return {{"load", Load(request["load"])}};
    if (request.contains("prepare")) return {{"prepare", Prepare(request["prepare"])}};
    if (request.contains("check")) return {{"check", Check(request["check"])}};
    if (request.contains("time")) return {{"time", Time(request["time"])}};
    if (request.contains("inspect")) return {{"inspect", Inspect(request["inspect"])}};
    throw Failure(kInfra, "tandem-native does not know the request " + request.dump());
  }

  bool is_operator() const { return manifest_.at("kind") == "operator"; }

  Json Load(const Json& request) {
    if (!is_operator()) throw Failure(kInfra, "tandem-native can reload only operators");
    loaded_once_ = true;
    new_inputs_.reset();
    program_.reset();
    inputs_.reset();
    ReadCase(request);
    return {{"work", call_.value("work", Json::object())}};
  }

  void ReadCase(const Json& load) {
    const std::string fixture = load.at("fixture_file");
    call_ = ReadJson(fixture + ".call.json");
    survey_file_ = fixture + ".survey.json";
    inputs_.emplace(ReadFixture(fixture, load.value("dtype", "float32"), device_,
                                call_.value("keep_dtype", std::set<std::string>())));
  }

  std::unique_ptr<Program> LoadProgram() const {
    if (is_operator()) return LoadOperatorProgram(call_, *inputs_);
    if (manifest_["kind"] == "aoti") return LoadAotiProgram(call_, *inputs_);
    return LoadJitProgram(call_, *inputs_, device_);
  }

  Json Prepare(const Json& request) {
    if (!std::exchange(loaded_once_, true)) ReadCase(manifest_.at("load"));
    if (!inputs_) throw Failure(kInfra, "tandem-native was asked to prepare after a failed load");
    survey_ = ReadJson(survey_file_);
    if (manifest_.value("check_inputs", false)) {
      CheckAotiInputs(call_, *inputs_);
      inputs_->Restore();
    }

    Reseed(manifest_.at("seed"));
    Synchronize(device_);
    const double start = Now();
    std::unique_ptr<Program> program = LoadProgram();
    const std::vector<Output> outputs = FirstCall(*program);
    const double seconds = Now() - start;

    Json reply = manifest_.at("reply");
    reply["first_call_seconds"] = reply.value("first_call_seconds", 0.0) + seconds;
    if (request.contains("outputs_file")) reply["outputs"] = Write(request, outputs);
    reply["conditions"]["libtorch"] = TORCH_VERSION;
    reply["fixed_inputs"] = survey_.at("fixed_inputs");
    reply["has_one_signed_input"] = !survey_.at("one_signed_inputs").empty();
    inputs_->NoteMutations();
    program_ = std::move(program);
    return reply;
  }

  std::vector<Output> FirstCall(Program& program) const {
    try {
      std::vector<Output> outputs = program.Evaluate();
      Synchronize(device_);
      return outputs;
    } catch (const c10::Error& error) {
      // From a compiler, the same error is a bug to report, not a reason to skip the job.
      if (!is_operator() || !LacksKernel(error.msg())) throw;
      throw Failure(kUnsupported, "the device lacks this dtype: " + error.msg());
    }
  }

  Json Write(const Json& request, const std::vector<Output>& outputs) const {
    const bool localize = manifest_["load"].value("localize", false) && !is_operator();
    return localize ? WriteRecords(request, outputs[0].value) : WriteOutputs(request, outputs);
  }

  Program& Prepared() const {
    if (!program_) throw Failure(kInfra, "tandem-native was asked to run before it had prepared");
    return *program_;
  }

  Json Check(const Json& request) {
    Program& program = Prepared();
    if (request.value("jitter", false)) {
      throw Failure(kUnsupported, "tandem-native cannot jitter a model's weights");
    }
    EndTiming();
    program.Rewind();
    Reseed(manifest_["seed"]);
    try {
      if (request.contains("draw")) ApplyDraw(request["draw"], 0);
      if (request.value("vary_inputs", false)) inputs_->Vary();
      if (request.value("mix_signs", false)) inputs_->MixSigns(survey_.at("one_signed_inputs"));
      Synchronize(device_);
      const double start = Now();
      const std::vector<Output> outputs = program.Evaluate();
      Synchronize(device_);
      const double seconds = Now() - start;
      // Write the outputs before restoring the inputs, as an output may be a view of an input.
      Json messages = Write(request, outputs);
      EndTiming();
      return {{"outputs", std::move(messages)}, {"seconds", seconds}};
    } catch (...) {
      EndTiming();
      throw;
    }
  }

  // Frees the memory that timing holds, and restores the user's input values.
  void EndTiming() {
    program_->Release();
    new_inputs_.reset();
    inputs_->Restore();
  }

  // Sets the inputs and seed for the call that comes `later` calls after the draw's first.
  void ApplyDraw(const Json& draw, int64_t later) {
    const int64_t seed = draw.at("seed");
    const int64_t index = draw.value("index", 0) + later;
    if (draw.value("new_inputs", false)) {
      if (!new_inputs_) {
        const bool upstream = call_.value("backward_only", false);
        std::vector<at::Tensor> chosen;
        for (const size_t place : survey_.at("inputs")) {
          chosen.push_back(upstream ? inputs_->Find("(upstream)") : inputs_->tensors().at(place));
        }
        new_inputs_.emplace(chosen);
      }
      new_inputs_->Write(seed, index);
    }
    if (survey_.at("random")) Reseed(manifest_["seed"].get<int64_t>() + seed + index);
  }

  Json Time(const Json& request) {
    Program& program = Prepared();
    const Json draw = request.value("draw", Json::object());
    const bool has_state = !survey_.at("changing_state").empty();
    if (request.value("pipelined", false) && (has_state || inputs_->HasMutated())) {
      throw Failure(kUnsupported, "calls change their inputs or state, so cannot be pipelined");
    }
    Json summaries(draw.empty() ? 0U : request.value("calls", 0U), Json::object());
    const auto before = [&](uint32_t call) {
      inputs_->RestoreMutated();
      if (has_state) program.Rewind();
      if (!draw.empty()) ApplyDraw(draw, call);
    };
    const auto after = [&](uint32_t call) {
      if (draw.empty()) return;
      summaries[call] = Summarize(program.Outputs(), KeyOf(draw, call));
    };
    Json sample = timer_->Sample(program, request, before, after);
    sample["summaries"] = std::move(summaries);
    return sample;
  }

  Json Inspect(const Json& request) {
    Json reply = Json::object();
    if (!program_) return reply;
    EndTiming();
    program_->PrepareCalls();
    const Call call = [this] {
      inputs_->RestoreMutated();
      program_->Call();
      program_->Release();
    };
    if (request.value("measure_memory", false)) {
      const uint64_t resident = manifest_.value("weight_bytes", uint64_t{0}) + inputs_->Bytes();
      reply["peak_memory_bytes"] = resident + PeakBytes(call, device_);
    }
    if (request.value("check_pausable", false)) {
      // An accelerator keeps working while the process is stopped.
      reply["pausable"] = device_.is_cpu() && !CallBlocks(call);
    }
    if (const std::string path = request.value("profile_file", ""); !path.empty()) {
      try {
        WriteProfile(call, device_, path);
      } catch (const std::exception& error) {
        reply["warnings"].push_back(Unavailable("profiling failed: " + MessageOf(error)));
      }
    }
    if (request.value("measure_coverage", false)) {
      const double share = is_operator() ? 0 : 1;
      reply["coverage"] = {{"operator_share", share}, {"time_share", share}};
    }
    if (request.value("measure_peak", false)) {
      reply["warnings"].push_back(Unavailable("tandem-native does not measure the device's peak"));
    }
    return reply;
  }

  Json manifest_;
  c10::Device device_ = c10::kCPU;
  // The last DeviceMemory message.
  Json memory_ = Json::object();
  std::optional<Timer> timer_;
  // Whether any case has been loaded. The first case comes from the manifest.
  bool loaded_once_ = false;
  Json call_;
  // The findings of survey.py, and the file that holds them.
  std::string survey_file_;
  Json survey_;
  std::optional<Inputs> inputs_;
  std::optional<NewInputs> new_inputs_;
  std::unique_ptr<Program> program_;
};

}  // namespace

void Serve(int descriptor, const std::string& manifest_file) {
  const c10::NoGradGuard no_grad;
  Channel channel(descriptor);
  const Json manifest = ReadJson(manifest_file);
  Subject subject(manifest);
  channel.Send(subject.Answer({{"prepare", manifest.at("prepare")}}, manifest.at("start_seconds")));
  while (const std::optional<Json> request = channel.Receive()) {
    channel.Send(subject.Answer(*request, Now()));
  }
}

}  // namespace tandem::native
