"""The pages of `zcopy advise` and `zcopy check`, in Chromium."""

import subprocess

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

pytestmark = pytest.mark.usefixtures("under_slow_clock")

# It would run in an element, in an attribute and in a script.
MARKUP = "<img src=x onerror=hit=1>\"'<!--<script>hit=1</script>&amp;"
TRANSFER, LAUNCH = 0, 1
SOURCE = """#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
static char host[1 << 20];
int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, 0);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0);
  cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, 0);
  const char* text = "kernel void far(global int* x) {\\n"
                     "x[get_global_id(0) + (1 << 18)] = 1; /* </script><b id=bold> */ }";
  cl_program program = clCreateProgramWithSource(context, 1, &text, 0, 0);
  clBuildProgram(program, 0, 0, 0, 0, 0);
  cl_kernel kernel = clCreateKernel(program, "far", 0);
  cl_mem mem = clCreateBuffer(context, 0, sizeof host + ROOM, 0, 0);
  clSetKernelArg(kernel, 0, sizeof mem, &mem);
  for (size_t items = 1; items < 5; ++items) {
    clEnqueueWriteBuffer(queue, mem, 1, 0, sizeof host, host, 0, 0, 0); /* <b id=bold> */
    clEnqueueNDRangeKernel(queue, kernel, 1, 0, &items, 0, 0, 0, 0); /* </pre></script> */
  }
  return clFinish(queue);
}
"""


@pytest.fixture(scope="session")
def window_size():
    return "1200,1400"


@pytest.fixture
def open_page(browser, tmp_path):
    def open_page():
        browser.get((tmp_path / "page.html").as_uri())
        return browser.find_element(By.TAG_NAME, "main").text

    yield open_page
    # Errors of scripts, and all that the page tried to fetch.
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


@pytest.fixture
def marked_up(tmp_path):
    """Builds a program whose path, source file and lines are all markup."""

    def build(room):
        source = tmp_path / f"{MARKUP}.c"
        source.parent.mkdir()
        source.write_text(SOURCE)
        program = source.with_suffix("")
        subprocess.run(
            ["cc", "-g", f"-DROOM={room}", source, "-o", program, "-lOpenCL"], check=True
        )
        return program

    return build


def assert_only_text(browser):
    assert browser.execute_script("return window.hit") is None
    assert browser.find_elements(By.CSS_SELECTOR, "img, b") == []


def marked_lines(browser):
    return [line.text for line in browser.find_elements(By.CSS_SELECTOR, "pre .marked")]


def on_chart(browser, name, script):
    box = f"document.getElementById('{name}')"
    return browser.execute_script(f"const chart = Chart.getChart({box}.firstChild); {script}")


def calls_shown(browser, activity):
    script = f"""return chart.data.datasets[{activity}].data
        .filter((bar) => bar.y.startsWith('thread')).reduce((sum, bar) => sum + bar.count, 0)"""
    return on_chart(browser, "timeline", script)


def pointer_at(browser, name, x, y):
    canvas = browser.find_element(By.CSS_SELECTOR, f"#{name} canvas")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)
    # Offsets count from the element's centre.
    x, y = x - canvas.size["width"] / 2, y - canvas.size["height"] / 2
    return webdriver.ActionChains(browser, 0).move_to_element_with_offset(canvas, x, y)


def chosen_card(browser):
    # The page learns of a link from an event, which may come after the click has returned.
    return WebDriverWait(browser, 60).until(lambda _: browser.find_element(By.CLASS_NAME, "chosen"))


def test_advice_shows_markup_as_text(zcopy, marked_up, open_page, browser):
    program = marked_up(room=64)
    zcopy("advise", "--html", "page.html", "--", program, MARKUP)
    text = open_page()
    assert f"{program} {MARKUP}" in text
    assert f"{program}.c:19" in text
    assert "unchanged-upload" in text
    assert any(
        "clEnqueueWriteBuffer" in one and "<b id=bold>" in one for one in marked_lines(browser)
    )
    assert_only_text(browser)


def test_findings_show_their_lines_and_markup_as_text(zcopy, marked_up, open_page, browser):
    program = marked_up(room=0)
    zcopy("check", "--html", "page.html", "--", program, MARKUP, status=3)
    text = open_page()
    assert f"{program} {MARKUP}" in text
    assert "No pass" in text
    assert "out-of-bounds-write" in text
    kernels, hosts = marked_lines(browser)[:2]
    assert kernels.strip().startswith("2  x[get_global_id(0)")
    assert hosts.strip().startswith("20 ") and "</pre></script>" in hosts
    assert_only_text(browser)


def test_gap_is_no_pass(zcopy, cases, open_page):
    zcopy(
        "check", "--html", "page.html", "--", cases, "exit_without_destructors", "faulty", status=5
    )
    text = open_page()
    assert "No pass" in text
    assert "unfinished" in text


@pytest.mark.parametrize("command", ["check", "advise"])
def test_page_says_that_nothing_was_seen(zcopy, open_page, command):
    zcopy(command, "--html", "page.html", "--", "true", status=4)
    assert "did not load" in open_page()


def test_memory_leads_to_its_advice_and_back(advise, open_page, browser, imitated):
    advise("leak", "before", options=["--html", "page.html"], env=imitated("amd-discrete"))
    open_page()
    name = "device-memory"
    sizes = on_chart(browser, name, "return chart.data.datasets[0].data.map((point) => point.y)")
    assert (sizes[0], max(sizes)) == (0, 96 << 20)
    assert len(set(sizes)) > 4
    x, y, pixel = on_chart(
        browser,
        name,
        """const points = chart.data.datasets[0].data, last = points.findIndex((p) => p.y > 80 << 20);
        const x = chart.scales.x.getPixelForValue((points[last].x + points.at(-1).x) / 2);
        const y = chart.scales.y.getPixelForValue(40 << 20);
        return [x, y, [...chart.ctx.getImageData(x, y, 1, 1).data]]""",
    )
    assert pixel == [0x2F, 0x6F, 0xD0, 0xFF]
    pointer_at(browser, "device-memory", x, y).click().perform()
    assert "leak" in chosen_card(browser).text

    colours = "return chart.data.datasets.map((one) => one.backgroundColor.length)"
    browser.find_element(By.ID, "reset").click()
    assert on_chart(browser, name, colours) == [7, 7]
    browser.find_element(By.XPATH, "//section[dl/dt = 'leak']/button").click()
    # The others get an opacity.
    assert on_chart(browser, name, colours) == [7, 9]


def test_timeline_leads_to_its_advice_and_zooms_with_the_memory(advise, open_page, browser):
    advise("file_weights", "before", options=["--html", "page.html"])
    open_page()
    name = "timeline"
    assert [calls_shown(browser, activity) for activity in (TRANSFER, LAUNCH)] == [9, 1]
    on_queue = "return bars.filter((bar) => data.timeline.lanes[bar.lane].is_queue).length"
    assert browser.execute_script(on_queue) == 10
    first = "const bar = chart.getDatasetMeta(0).data[0]; return [bar.base, bar.x, bar.y]"
    left, right, y = on_chart(browser, name, first)
    drag = pointer_at(browser, "timeline", left - 5, y).click_and_hold()
    drag.move_by_offset(right - left + 10, 0).release().perform()
    stretches = [
        on_chart(browser, one, "return [chart.scales.x.min, chart.scales.x.max]")
        for one in ("timeline", "host-memory")
    ]
    assert stretches[0] == stretches[1]
    assert stretches[0][0] > 0
    left, right, y = on_chart(browser, name, first)
    pointer_at(browser, "timeline", (left + right) / 2, y).click().perform()
    assert "held-twice" in chosen_card(browser).text


def test_a_million_launches_make_a_small_page(advise, open_page, browser, tmp_path):
    advise("many_launches", "before", options=["--html", "page.html"])
    assert (tmp_path / "page.html").stat().st_size < 4 << 20
    assert "1,000,001" in open_page()
    assert calls_shown(browser, LAUNCH) == 1_000_001
