#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define isfinite __builtin_isfinite
#define isnan __builtin_isnan

double ceil(double value);
double floor(double value);
double sqrt(double value);
double log1p(double value);
long long llround(double value);
