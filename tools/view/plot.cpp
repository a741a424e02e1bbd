#include "plot.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <limits>

#include "text.hpp"

namespace llmkit_view {
namespace {

constexpr int width = 640;
constexpr int height = 400;
constexpr int left = 70;
constexpr int right = width - 25;
constexpr int top = 15;
constexpr int bottom = height - 50;
constexpr std::size_t most_numbered = 12;

/// Whole decades, from one pixel to another. Its arguments are logarithms.
class axis {
 public:
  axis(int from_pixel, int to_pixel) : from_(from_pixel), to_(to_pixel) {}

  void cover(double decades) {
    constexpr double margin = 0.1;
    low_ = std::min(low_, static_cast<int>(std::floor(decades - margin)));
    high_ = std::max(high_, static_cast<int>(std::ceil(decades + margin)));
  }

  [[nodiscard]] int low() const { return low_; }
  [[nodiscard]] int high() const { return high_; }
  [[nodiscard]] int tick_step() const { return ((high_ - low_) / 10) + 1; }

  [[nodiscard]] std::string pixel(double decades) const {
    return with_decimals(from_ + ((decades - low_) / (high_ - low_) * (to_ - from_)), 1);
  }

 private:
  int from_;
  int to_;
  int low_ = std::numeric_limits<int>::max();
  int high_ = std::numeric_limits<int>::min();
};

template <class X, class Y>
std::string label_at(const X& x, const Y& y, std::string_view attributes, std::string_view text) {
  return text_of("<text x='", x, "' y='", y, "' ", attributes, ">", html_text(text), "</text>");
}

std::string grid(const axis& x, const axis& y) {
  std::string svg;
  for (int decade = x.low(); decade <= x.high(); decade += x.tick_step()) {
    svg += text_of("<path class='grid' d='M", x.pixel(decade), " ", top, "V", bottom, "'/>",
                   label_at(x.pixel(decade), bottom + 18, "text-anchor='middle'", with_prefix(std::pow(10, decade))));
  }
  for (int decade = y.low(); decade <= y.high(); decade += y.tick_step()) {
    svg += text_of("<path class='grid' d='M", left, " ", y.pixel(decade), "H", right, "'/>",
                   label_at(left - 8, y.pixel(decade), "dy='4' text-anchor='end'", with_prefix(std::pow(10, decade))));
  }
  return svg;
}

std::string drawn_roof(const roof& limit, const axis& x, const axis& y) {
  const double level = std::log10(limit.height);
  std::string path = text_of(left, " ", y.pixel(level));
  if (limit.slope) {
    const double offset = std::log10(*limit.slope);
    const double start = std::max<double>(x.low(), y.low() - offset);
    path = text_of(x.pixel(start), " ", y.pixel(start + offset), "L", x.pixel(level - offset), " ", y.pixel(level));
  }
  return text_of("<path class='roof' d='M", path, "H", right, "'/>",
                 label_at(right, y.pixel(level), "dy='-4' text-anchor='end'", limit.label));
}

}  // namespace

std::string with_prefix(double number) {
  constexpr std::array prefixes{"", " k", " M", " G", " T", " P", " E"};
  std::size_t thousands = 0;
  for (; number >= 999.5 && thousands + 1 < prefixes.size(); ++thousands) number /= 1000;
  std::array<char, 16> digits{};
  char* const end = std::to_chars(digits.begin(), digits.end(), number, std::chars_format::general, 3).ptr;
  return std::string(digits.data(), end) + prefixes[thousands];
}

std::string html_of(const plot& drawn) {
  axis x(left, right);
  axis y(bottom, top);
  for (const point& each : drawn.points) {
    x.cover(std::log10(each.x));
    y.cover(std::log10(each.y));
  }
  for (const roof& limit : drawn.roofs) {
    y.cover(std::log10(limit.height));
    if (limit.slope) x.cover(std::log10(limit.height / *limit.slope));
  }

  std::string html = text_of("<figure><figcaption>", html_text(drawn.title),
                             "</figcaption><svg role='img' viewBox='0 0 ", width, " ", height, "'>", grid(x, y));
  html += label_at((left + right) / 2, height - 8, "text-anchor='middle'", drawn.x_label);
  html += label_at(-(top + bottom) / 2, 14, "text-anchor='middle' transform='rotate(-90)'", drawn.y_label);
  for (const roof& limit : drawn.roofs) html += drawn_roof(limit, x, y);

  for (std::size_t i = drawn.points.size(); i-- > 0;) {  // the first is drawn on top
    const point& each = drawn.points[i];
    const std::string across = x.pixel(std::log10(each.x));
    const std::string up = y.pixel(std::log10(each.y));
    html += text_of("\n<circle cx='", across, "' cy='", up, "' r='", i < most_numbered ? 8 : 3, "'><title>",
                    html_text(each.name), ": ", html_text(each.values), "</title></circle>");
    if (i < most_numbered) html += label_at(across, up, "class='number' dy='3.5'", text_of(i + 1));
  }
  html += "</svg><ol>";
  for (std::size_t i = 0; i < std::min(drawn.points.size(), most_numbered); ++i) {
    html += text_of("<li>", html_text(drawn.points[i].name), " <small>", html_text(drawn.points[i].values), "</small>");
  }
  return html + "</ol></figure>\n";
}

}  // namespace llmkit_view
