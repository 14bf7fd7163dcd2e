// Boost.JSON's compiled part, built once so that the static CLI can link it.
#include <boost/json/src.hpp>
