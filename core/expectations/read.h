#pragma once

#include "core/expectations/files.h"
