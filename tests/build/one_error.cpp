// If the header let the compiler go on, the use of llmkit below would be a second error.
#ifdef HEADER
#include HEADER

int main() { return llmkit::top_k(1).size(); }
#endif
