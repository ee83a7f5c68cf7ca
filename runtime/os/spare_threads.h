// Finds out whether the process may start more threads.
#pragma once

namespace ingot {

// Fails, with the system's reason, unless `count` more threads can live at once.
void require_spare_threads(int count);

}  // namespace ingot
