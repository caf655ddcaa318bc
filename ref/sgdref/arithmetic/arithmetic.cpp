#include "sgdref/arithmetic/arithmetic.hpp"

namespace sgdref {

template class Arithmetic<float>;
template class Arithmetic<double>;
template class Arithmetic<DoubleDouble>;
template class Arithmetic<Quad>;
template class Arithmetic<Real>;
template class Arithmetic<Interval>;
template class Arithmetic<Emulated>;

}  // namespace sgdref
