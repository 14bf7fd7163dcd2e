// Asio's compiled part, built once.
#include <boost/asio/impl/src.hpp>
