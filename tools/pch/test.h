// The headers that nearly every test needs. See pch.bzl.

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "library.h"
