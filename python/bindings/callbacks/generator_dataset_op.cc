// The op behind Dataset.from_generator.

#include <memory>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/python/bindings/callbacks/callback.h"

namespace headrace::python {
namespace {

// Its callback returns a Python iterator over lists of results.
class GeneratorDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(callback_,
                        Callback::FromTensor(arguments("callback")[0]));
    for (const Tensor& argument : arguments("args")) args_.push_back(&argument);
    return absl::OkStatus();
  }

  class Iterator final : public DatasetIterator<GeneratorDataset> {
   public:
    // Closes the generator now, so that its files and connections are closed.
    ~Iterator() override {
      if (!running_) return;
      RunInPython([&] {
        Close();
        return absl::OkStatus();
      }).IgnoreError();
    }

   private:
    absl::StatusOr<bool> Next(Element& element) override {
      const WaitingFor waiting(context().cancellation);
      bool found = false;
      const absl::Status status = RunInPython([&] {
        const Callback& callback = *dataset().callback_;
        if (!std::exchange(started_, true)) {
          PythonRef items(nb::iter(callback.Invoke(dataset().args_)));
          callback.held().generators[this] = std::move(items);
          running_ = true;
        }
        if (!running_) return absl::OkStatus();
        callback.CheckHeld();
        const nb::object items =
            nb::borrow(callback.held().generators.at(this).get());
        const nb::object results = NextItem(items);
        found = results.is_valid();
        if (found) return Fill(results, element);
        Close();
        return absl::OkStatus();
      });
      if (!status.ok()) return Describe(status);
      return found;
    }

    void Close() {
      running_ = false;
      // It is dropped once it is out of the map, since that runs its code.
      dataset().callback_->held().generators.extract(this);
    }

    absl::Status Fill(nb::handle results, Element& element) const {
      const ElementSpec& specs = *dataset().element_spec();
      HR_RETURN_IF_ERROR(CheckResultCount(results, specs.size()));
      element.origin.Clear();
      element.components.resize(specs.size());
      for (size_t i = 0; i < specs.size(); ++i) {
        Tensor& component = element.components[i];
        HR_ASSIGN_OR_RETURN(component, TakeResult(results, i, specs[i].dtype));
        if (!component.shape().IsCompatibleWith(specs[i].shape)) {
          return InvalidArgument("the generator yielded shape ",
                                 component.shape(), " for component ", i,
                                 ", which is declared as ", specs[i].shape);
        }
      }
      return absl::OkStatus();
    }

    void State(Archive& archive) override {
      archive.Update(Describe(FailedPrecondition(
          "the position within a Python generator cannot be saved")));
    }

    bool started_ = false;
    bool running_ = false;  // Whether the callback holds its generator.
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  const Callback* callback_ = nullptr;
  std::vector<const Tensor*> args_;
};

HR_REGISTER_OP(
    "_GeneratorDataset(callback: resource, args: [Targs]) -> (handle: variant)")
    .Traits(kBlocking | kSideEffect)
    .With(DatasetOp<GeneratorDataset>(DeclaredElement));

}  // namespace
}  // namespace headrace::python
