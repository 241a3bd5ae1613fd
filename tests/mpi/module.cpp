// Built into several modules that have the same program headers and no build ID.
extern "C" float combine(float a, float b) { return a OPERATOR b; }
