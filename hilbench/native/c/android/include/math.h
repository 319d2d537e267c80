#pragma once

#define INFINITY __builtin_inff()
#define isfinite __builtin_isfinite

double ceil(double value);
double log1p(double value);
long long llround(double value);
