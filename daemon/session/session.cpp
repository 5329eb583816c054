#include "daemon/session/session.hpp"

#include "core/admission.hpp"
#include "proto/events/encoding.hpp"

namespace perfcore::daemon {

Session::Session(Service& service, NotificationSink& sink, Peer peer, int socket)
    : service_(service),
      peer_(std::move(peer)),
      account_(service.accounts().of(peer_)),
      subscriber_{service, sink, peer_, *account_},
      as_events_(account_->events, 0),
      handles_(service, sink) {
    constexpr std::size_t socket_and_namespaces = 3;
    if (const auto objection = service.grants().objection(peer_)) throw Refusal(*objection);
    as_connection_ = account_->charge_connection();
    as_descriptors_ = service.accounts().charge_descriptors(peer_, *account_, socket_and_namespaces);
    if (service.tasks() != nullptr) ptrace_check_.emplace(service.tasks()->proc(), peer_, socket);
    on_reload_ = service.on_reload.insert(service.on_reload.end(), [this] { review_rights(); });
}

Session::~Session() { service_.on_reload.erase(on_reload_); }

// To match a pattern or suggest a name takes a listing of thousands of tracepoints.
Steps<std::vector<events::ResolvedEvent>> Session::resolve(std::string event) const {
    const Hardware& hardware = service_.hardware();
    const HiddenNames hidden = hidden_names();
    auto matches = hardware.resolve(event, hidden.pmu, events::Effort::quick);
    const auto resolve_fully = [&] {
        try {
            return hardware.resolve(event, hidden.pmu);
        } catch (const events::UnsupportedEvent&) {
            throw;
        } catch (const Refusal& refusal) {
            // Only now is it known not to be one of libpfm4's names.
            if (hidden.why && refusal.code() == ENOENT &&
                events::is_tracepoint(events::parse_event(event).head))
                throw Refusal(*hidden.why);
            throw;
        }
    };
    if (!matches.empty()) co_return matches;
    service_.note_use_of_names();
    co_return co_await on_worker(resolve_fully);
}

Steps<Target> Session::find_target(int pid, int cpu) {
    if (ptrace_check_ && pid > 0) {
        auto ours = ptrace_check_->translate(Pid{pid});
        const auto search = [&] { return ptrace_check_->search(Pid{pid}); };
        if (!ours) ours = co_await on_worker(search);
        pid = format_as(*ours);
    }
    const Machine& machine = service_.hardware().machine();
    if (cpu == -1 && last_task_ && last_task_->pid == Pid{pid}) co_return Target{.task = last_task_};
    const Target target = perfcore::find_target(machine, pid, cpu);
    if (ptrace_check_) last_task_ = target.task;
    co_return target;
}

void Session::charge(OpenEvent& open, const ManagedPmu& pmu, const Target& target) {
    open.as_event_of_pmu = Charge(account_->events_by_pmu[pmu.name()], 1);
    open.as_descriptors = service_.accounts().charge_descriptors(
        peer_, *account_,
        target.task || target.cgroup ? pmu.info().descriptors_in_task : pmu.info().descriptors_on_cpu);
}

proto::Handle Session::open(ManagedPmu& pmu, const EventAttr& attr, Pid pid,
                            std::optional<std::int64_t> leader, std::string name) {
    const Rights needed = rights_needed(pmu.info(), attr, leader ? event(*leader).attr : attr);
    if (const auto objection = service_.grants().objection(peer_, pmu.info(), needed))
        throw Refusal(*objection);

    account_->require_room_for_event();
    const proto::Handle handle =
        handles_.add(leader ? &handles_.find(*leader) : nullptr, [&](OpenEvent& open) {
            charge(open, pmu, attr.target);
            if (ptrace_check_ && attr.target.task)
                open.claim = claim(*attr.target.task, pid, (leader ? event(*leader).attr : attr).inherit);
            open.event = &service_.core().open(pmu, attr, leader ? &event(*leader) : nullptr,
                                               {std::move(name), Pid{peer_.pid}, peer_.uid}, &open);
        });
    as_events_.set(handles_.all().size());
    return handle;
}

std::uint64_t Session::open_direct(ManagedPmu& pmu, EventAttr attr, const DirectAttr& direct, Pid pid) {
    host::Kernel& kernel = service_.host().kernel;
    DirectEvents::GroupFlags flags{attr.pinned, attr.exclusive};
    // A leader that this user did not get from us was the kernel's to allow.
    if (direct.leader_fd != -1)
        flags = account_->direct.find(kernel.direct_id(direct.leader_fd).value()).value_or(flags);
    const Rights needed = direct_rights_needed(
        pmu.info(), attr,
        {.pinned = attr.pinned || flags.pinned, .exclusive = attr.exclusive || flags.exclusive});
    if (const auto objection = service_.grants().objection(peer_, pmu.info(), needed))
        throw Refusal(*objection);
    check_direct(pmu, attr);
    if (attr.target.cpu) attr.target.cpu = pmu.driver.home_cpu(*attr.target.cpu);

    account_->require_room_for_event();
    const auto charge_descriptor = [&] {
        return service_.accounts().charge_descriptors(peer_, *account_, 1);
    };
    Enclosure enclosure{.as_descriptor = charge_descriptor()};
    // While the task is claimed, it is checked just before and just after the kernel opens the event.
    const auto claimed =
        ptrace_check_ && attr.target.task ? claim(*attr.target.task, pid, attr.inherit) : nullptr;
    enclosure.file = pmu.driver.open_direct(attr, direct);
    const auto id = kernel.direct_id(enclosure.file.get());
    if (!id)
        throw Refusal(EACCES,
                      "The daemon cannot find its own descriptors in /proc/self; mount /proc for it.");
    account_->direct.add(enclosure.file, *id, flags, charge_descriptor);
    subscriber_.sink.enclose(std::move(enclosure));
    return *id;
}

void Session::close(std::int64_t handle) {
    OpenEvent& closing = handles_.find(handle);
    review_task(closing);
    for (auto places = subscriber_.places.extract(&closing); places && !places.mapped().empty();) {
        const Subscribed& place = places.mapped().front();
        Subscription& subscription = *place.subscription;
        if (!subscription.drop(place)) subscriptions_.erase(subscription.number());
    }
    handles_.close(closing);
    as_events_.set(handles_.all().size());
}

Event& Session::event(std::int64_t handle) {
    const OpenEvent& open = handles_.find(handle);
    if (open.remains) throw Refusal(EACCES, "{}", open.remains->last.reason);
    return *open.event;
}

Event& Session::event_to_regroup(std::int64_t handle) {
    review_task(handles_.find(handle));
    return event(handle);
}

void Session::disable(std::int64_t handle, Reach reach) {
    const OpenEvent& open = handles_.find(handle);
    const bool others_go_on = open.event != nullptr && reach == Reach::event && !open.is_leader();
    if (others_go_on) review_task(open);
    if (open.event != nullptr) service_.core().disable(*open.event, reach);
}

Steps<std::int64_t> Session::start(std::unique_ptr<Subscription> subscription) {
    co_await subscription->start();
    subscriptions_.emplace(++last_subscription_, std::move(subscription));
    co_return last_subscription_;
}

Steps<> Session::push_due_reading() {
    return subscriptions_.at(subscriber_.due.extract(subscriber_.due.begin()).value().second)->push();
}

Steps<> Session::close_all() {
    constexpr std::size_t subscriptions_per_step = 256;
    for (std::size_t ended = 1; !subscriptions_.empty(); ++ended) {
        subscriptions_.erase(subscriptions_.begin());
        if (ended % subscriptions_per_step == 0) co_await next_step();
    }
    co_return co_await handles_.close_all();
}

}  // namespace perfcore::daemon
