#include "client/cli/terminal/terminal.hpp"

#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <langinfo.h>

#include "base/error.hpp"
#include "base/text.hpp"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

namespace perfcore::cli::top {
namespace {

constexpr int control_l = '\f';

attr_t attribute_of(Line::Style style) {
    switch (style) {
        case Line::Style::heading: return A_BOLD;
        case Line::Style::bar: return A_REVERSE;
        default: return A_NORMAL;
    }
}

[[noreturn]] void refuse_terminal() {
    const char* type = std::getenv("TERM");
    throw Refusal(ENOTTY,
                  "Cannot draw on a terminal of type {}. Set TERM to your terminal's type, or use "
                  "'perfcore stat -I 1000'.",
                  quote(type != nullptr ? type : ""));
}

}  // namespace

Terminal::Terminal() {
    std::setlocale(LC_CTYPE, "");
    if (newterm(nullptr, stdout, stdin) == nullptr) refuse_terminal();
    if (tigetstr("cup") == nullptr) {
        endwin();
        refuse_terminal();
    }
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    curs_set(0);
}

void Terminal::restore() { endwin(); }

std::optional<Key> Terminal::next_key() {
    switch (wgetch(stdscr)) {
        case ERR: return std::nullopt;
        case 'q': return Key::quit;
        case 'c': return Key::holders;
        case 'e': return Key::events;
        case 'h':
        case '?':
        case KEY_F(1): return Key::help;
        case 'k':
        case KEY_UP: return Key::up;
        case 'j':
        case KEY_DOWN: return Key::down;
        case KEY_PPAGE: return Key::page_up;
        case ' ':
        case KEY_NPAGE: return Key::page_down;
        case 'g':
        case KEY_HOME: return Key::home;
        case 'G':
        case KEY_END: return Key::end;
        case control_l: clearok(curscr, true); [[fallthrough]];
        default: return Key::other;
    }
}

Size Terminal::size() const {
    return {static_cast<std::size_t>(getmaxx(stdscr)), static_cast<std::size_t>(getmaxy(stdscr))};
}

bool Terminal::has_unicode() const { return std::string_view(nl_langinfo(CODESET)) == "UTF-8"; }

void Terminal::draw(const Screen& lines) {
    werase(stdscr);
    int row = 0;
    for (const Line& line : lines) {
        mvwaddwstr(stdscr, row, 0, line.text.c_str());
        mvwchgat(stdscr, row++, 0, -1, attribute_of(line.style), 0, nullptr);
    }
    wrefresh(stdscr);
}

}  // namespace perfcore::cli::top
