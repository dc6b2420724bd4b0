#pragma once

#include "client/cli/command.h"
