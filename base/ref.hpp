#pragma once

// Shared ownership, for the objects of which there is one for each event. std::shared_ptr would add a
// control block to each, and atomics that one thread has no use for.

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

namespace perfcore {

template <typename T>
using RefCounted = boost::intrusive_ref_counter<T, boost::thread_unsafe_counter>;
template <typename T>
using Ref = boost::intrusive_ptr<T>;

}  // namespace perfcore
