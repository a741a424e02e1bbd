// The tensors that an operator gets beside its scores. A schema cannot list them, because the chain's text names them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "argument.hpp"

namespace llmkit_torch {

/// llmkit reads rows whose entries are adjacent, at any stride that keeps them apart. Other layouts take a copy.
inline at::Tensor with_plain_rows(const at::Tensor& tensor) {
  const bool is_plain = tensor.dim() == 2 && tensor.stride(1) == 1 && tensor.stride(0) >= tensor.size(1);
  return is_plain ? tensor : tensor.contiguous();
}

inline void require_dense(std::string_view name, const at::Tensor& tensor) {
  require<c10::TypeError>(tensor.layout() == at::kStrided && !tensor.is_nested(), name, " must be a dense tensor");
}

/// Holds the copies that it makes, so it must live until the work is enqueued.
class named_tensors {
 public:
  /// `names` are those of `tensors`, and then those of `states`.
  named_tensors(const argument& scores, const std::vector<std::string>& names, at::TensorList tensors,
                at::TensorList states)
      : scores_(scores) {
    require_dense(scores.name, scores.tensor);
    scores.require_shape(
        scores.tensor.dim() == 2 && scores.tensor.size(1) >= 1 && scores.tensor.size(1) <= lk::max_width,
        "[rows, width], with a width of 1 to ", lk::max_width);
    scores_.tensor = with_plain_rows(scores.tensor);

    const std::size_t count = tensors.size() + states.size();
    require(names.size() == count, "names has ", names.size(), " entries, for ", count, " tensors and states");
    entries_.reserve(count);
    for (const at::Tensor& tensor : tensors) entries_.push_back({readable(names[entries_.size()], tensor), false});
    for (const at::Tensor& state : states) entries_.push_back({writable(names[entries_.size()], state), true});
  }

  [[nodiscard]] const argument& scores() const { return scores_; }
  [[nodiscard]] std::int64_t rows() const { return scores_.tensor.size(0); }

  [[nodiscard]] argument readable(std::string_view name, const at::Tensor& tensor) const {
    require_beside_scores(name, tensor);
    return {name, with_plain_rows(tensor)};
  }

  /// The tensor whose name is `name` and then `part`, or null.
  const argument* take(std::string_view name, std::string_view part = "") { return find(name, part, false); }
  const argument* take_state(std::string_view name, std::string_view part) { return find(name, part, true); }

  /// An integer for the batch or for each row, or `otherwise` if there is no such tensor.
  template <class T>
  lk::param<T> take_integers(std::string_view name, const lk::param<T>& otherwise) {
    const argument* given = take(name);
    if (given == nullptr) return otherwise;
    const bool is_shared = given->tensor.dim() == 0;
    given->require_shape(is_shared || given->tensor.sizes() == at::IntArrayRef{rows()}, "[] or [", rows(), "]");
    return given->with_integer_type([&]<class Integer>(Integer) -> lk::param<T> {
      return is_shared ? lk::on_device(given->as_span<Integer>()) : lk::per_row(given->as_span<Integer>());
    });
  }

  /// A misspelt keyword would otherwise do nothing, silently.
  void require_all_taken() const {
    for (const entry& each : entries_) {
      const std::string_view name = each.value.name;
      require<c10::TypeError>(each.is_taken, name, " is not used: it is no argument of this operation, and no $",
                              name.substr(0, name.find('.')), " in the chain reads it");
    }
  }

 private:
  struct entry {
    argument value;
    bool is_state = false;
    bool is_taken = false;
  };

  void require_beside_scores(std::string_view name, const at::Tensor& tensor) const {
    require_dense(name, tensor);
    require(tensor.device() == scores_.tensor.device(), name, " is on ", tensor.device(), ", but ", scores_.name,
            " is on ", scores_.tensor.device());
  }

  [[nodiscard]] argument writable(std::string_view name, const at::Tensor& tensor) const {
    require_beside_scores(name, tensor);
    require(tensor.is_contiguous(), name, " must be contiguous, because it is updated in place");
    return {name, tensor};
  }

  const argument* find(std::string_view name, std::string_view part, bool is_state) {
    for (entry& each : entries_) {
      const std::string_view whole = each.value.name;
      if (each.is_state == is_state && whole.starts_with(name) && whole.substr(name.size()) == part) {
        each.is_taken = true;
        return &each.value;
      }
    }
    return nullptr;
  }

  argument scores_;
  std::vector<entry> entries_;
};

}  // namespace llmkit_torch
