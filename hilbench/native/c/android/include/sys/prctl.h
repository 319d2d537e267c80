#pragma once

#define PR_SET_TIMERSLACK 29

int prctl(int option, ...);
