#pragma once

#include "base/process.h"
