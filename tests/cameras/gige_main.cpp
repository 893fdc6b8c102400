// Aravis's fake camera on loopback, with a sensor that lags. Each line of input cuts its power for a moment.
#include <iostream>

#include "tests/drivers/fake_camera.hpp"

int main() {
    const auto camera = lightbench::testing::fake_gige(true);
    camera->lag = 3;
    for (std::string line; std::cout << "ready\n" << std::flush && std::getline(std::cin, line);) camera->plug(true);
}
