// A scatter plot on logarithmic axes, under roofs.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace llmkit_view {

struct point {
  double x = 0;
  double y = 0;
  std::string name = {};
  std::string values = {};
};

/// The line `y = min(height, slope * x)`.
struct roof {
  double height = 0;
  std::optional<double> slope = {};
  std::string label = {};
};

struct plot {
  std::string title = {};
  std::string x_label = {};
  std::string y_label = {};
  std::vector<roof> roofs = {};
  std::vector<point> points = {};  ///< At least one, positive and finite. The first few are numbered and listed.
};

/// A `<figure>` with inline SVG.
std::string html_of(const plot& drawn);

/// Three digits, and a metric prefix where there is one: "3.35 T".
std::string with_prefix(double number);

}  // namespace llmkit_view
