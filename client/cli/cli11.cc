// Compiles CLI11's definitions once, so that each command does not compile them again.

#include "CLI/impl/App_inl.hpp"
#include "CLI/impl/Argv_inl.hpp"
#include "CLI/impl/Config_inl.hpp"
#include "CLI/impl/Encoding_inl.hpp"
#include "CLI/impl/ExtraValidators_inl.hpp"
#include "CLI/impl/Formatter_inl.hpp"
#include "CLI/impl/Option_inl.hpp"
#include "CLI/impl/Split_inl.hpp"
#include "CLI/impl/StringTools_inl.hpp"
#include "CLI/impl/TypeTools_inl.hpp"
#include "CLI/impl/Validators_inl.hpp"
