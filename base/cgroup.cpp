#include "base/cgroup.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore {

CgroupPath::CgroupPath(std::string_view typed) {
    constexpr std::size_t longest = 4095;
    if (typed.empty() || typed.size() > longest || typed.find('\0') != std::string_view::npos) {
        throw Refusal(EINVAL, "{} is no cgroup's path, which has 1 to {} bytes and no NUL; the root is /.",
                      quote(typed), longest);
    }
    for (const std::string_view name : split_at('/', typed)) {
        if (name == "..")
            throw Refusal(EINVAL, "The cgroup {} has '..' in it; give its path from the root.", quote(typed));
        if (!name.empty() && name != ".") text_.append(is_root() ? "" : "/") += name;
    }
}

CgroupPath CgroupPath::parent() const {
    CgroupPath parent;
    parent.text_ = text_.substr(0, std::max<std::size_t>(text_.rfind('/'), 1));
    return parent;
}

bool CgroupPath::contains(const CgroupPath& other) const {
    return is_root() || (other.text_.starts_with(text_) &&
                         (other.text_.size() == text_.size() || other.text_[text_.size()] == '/'));
}

CgroupPath CgroupPath::path_to(const CgroupPath& descendant) const {
    CgroupPath path;
    if (descendant != *this) path.text_ = descendant.text_.substr(is_root() ? 0 : text_.size());
    return path;
}

CgroupPath CgroupPath::operator/(const CgroupPath& below) const {
    CgroupPath path = is_root() ? below : *this;
    if (!is_root() && !below.is_root()) path.text_ += below.text_;
    return path;
}

}  // namespace perfcore
