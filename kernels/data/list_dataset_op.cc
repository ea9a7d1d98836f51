#include "headrace/framework/dataset_op.h"
#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/element_specs.h"

namespace headrace {
namespace {

// Its inputs are the components of one element after another.
class ListDataset final : public DatasetBase {
 public:
  void Get(int64_t index, Element& element) const {
    const auto values = arguments().subspan(index * width(), width());
    element.components.assign(values.begin(), values.end());
    element.origin.Clear();
  }

 private:
  size_t width() const { return element_spec()->size(); }

  int64_t ComputeCardinality() const override {
    return static_cast<int64_t>(arguments().size() / width());
  }

  class Iterator final : public IndexedIterator<ListDataset> {
    int64_t size() const override { return dataset().cardinality(); }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() >= size()) return false;
      dataset().Get(position(), element);
      return true;
    }
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions&) const override {
    return AccessByGet(*this, cardinality());
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

absl::StatusOr<ElementSpec> ListedElement(InferenceContext& c) {
  const size_t width = c.attr("output_types").list().size();
  const ElementSpec all = ArgumentSpecs(c, "tensors");
  if (width == 0 || all.empty() || all.size() % width != 0) {
    return InvalidArgument(all.size(), " tensors do not make elements of ",
                           width, " components");
  }
  ElementSpec element(all.data(), all.data() + width);
  for (size_t i = width; i < all.size(); i += width) {
    HR_ASSIGN_OR_RETURN(element,
                        CommonElement(std::move(element), {&all[i], width}));
  }
  return element;
}

HR_REGISTER_OP("ListDataset(tensors: [Tinput_types]) -> (handle: variant)")
    .Attr("output_types: list(type)")
    .With(DatasetOp<ListDataset>(ListedElement));

}  // namespace
}  // namespace headrace
