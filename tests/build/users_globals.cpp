// A user's globals, named like llmkit's parameters. Those declared after the headers matter too, to g++'s templates.
int name, path, stream, text, width;

#include <llmkit/io.hpp>
#include <llmkit/llmkit.hpp>
#include <llmkit/profile.hpp>

int data, row, size, value;

void draw(llmkit::cpu& on, const float* logits, int* token) {
#if defined(OWN_SHADOW)
  [[maybe_unused]] const int size = 0;
#endif
  llmkit::sample(on, llmkit::top_k(5), llmkit::rows(logits, 1, 10), {}, token);
}
