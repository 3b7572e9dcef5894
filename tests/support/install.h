/* Using tracedd as it is installed. */
#pragma once

#include "tests/support/daemon.h"

/* Runs `make install` or `uninstall` with what is already built. */
void run_make(const char *goal_and_variables);
/* Runs a build of tests/e2e/programs/basics.c under that tracectl. */
void assert_records_basics(const char *tracectl, const char *program);
/* Builds basics.c into cmake/shared and cmake/static, with the package that CMake finds. */
void build_with_cmake(const char *options);
