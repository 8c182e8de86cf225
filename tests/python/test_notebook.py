"""A real Jupyter kernel, and its output in a browser that has no way to the kernel."""

import json
import sys

import pytest


@pytest.fixture(scope="module")
def run_cell(tmp_path_factory, package_environment):
    from jupyter_client import KernelManager
    from jupyter_client.kernelspec import KernelSpecManager

    home = tmp_path_factory.mktemp("jupyter")
    (home / "here").mkdir()
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (home / "here/kernel.json").write_text(json.dumps({"argv": argv, "language": "python"}))
    specs = KernelSpecManager(kernel_dirs=[str(home)])
    kernel = KernelManager(kernel_name="here", kernel_spec_manager=specs)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(home / "ipython"))
        kernel.start_kernel()
    client = kernel.client()
    client.start_channels()
    client.wait_for_ready(timeout=120)

    def run(code):
        """What the cell displayed."""
        messages = []
        reply = client.execute_interactive(code, timeout=120, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", reply["content"]
        return [each["content"]["data"] for each in messages if "data" in each["content"]]

    run.kernel = kernel
    run("import opscope")
    yield run
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


def test_a_report_renders_as_html(run_cell, page, examples):
    (shown,) = run_cell(f"opscope.load('{examples}/tensorflow-slow-input').report()")
    page.set_content(shown["text/html"])

    assert "A step takes" in shown["text/plain"]
    assert "for input" in page.locator("ol > li").first.inner_text()
    assert "AUTOTUNE" in page.locator("li").first.inner_text()
    assert page.get_by_role("cell", name="convnet/conv1/Relu", exact=True).count() == 1


def test_names_stay_text(run_cell, page, write_trace, tmp_path):
    name = "</script></td><img src=x onerror=\"document.title='taken'\">&amp;"
    run_cell(f"p = opscope.load('{write_trace(tmp_path / 'trace.json', op=name)}')")
    for code in ["p.ops()", "p.ops()['ops']", "p.sql('SELECT name FROM ops')"]:
        page.set_content(run_cell(code)[0]["text/html"])
        assert page.get_by_role("cell", name=name).count() >= 1, code
        assert page.locator("img").count() == 0


def test_show_embeds_the_timeline_and_needs_no_server(run_cell, page, examples):
    (shown,) = run_cell(f"with opscope.load('{examples}/tensorflow-slow-input') as p: p.show()")
    notebook = "http://127.0.0.1/notebook"
    page.route(
        notebook, lambda route: route.fulfill(body=shown["text/html"], content_type="text/html")
    )
    page.goto(notebook)
    frame = page.frame_locator("iframe").frame_locator("iframe")

    frame.locator('.tracks[aria-busy="false"]').wait_for()
    frame.get_by_role("searchbox").fill("op:convnet/conv1/Relu")
    frame.get_by_role("searchbox").press("Enter")
    frame.get_by_role("complementary", name="Selection").get_by_text("conv1/Relu").first.wait_for()
    frame.get_by_role("link", name="Time", exact=True).first.click()
    frame.get_by_role("link", name="Ops", exact=True).first.click()
    frame.get_by_role("cell", name="read_image").first.wait_for()
    assert (page.url, page.requested) == (notebook, [notebook])


def test_an_interrupt_between_cells_keeps_the_run(run_cell, write_trace, tmp_path):
    run_cell(f"p = opscope.load('{write_trace(tmp_path / 'trace.json')}')")
    (tmp_path / "trace.json").unlink()
    run_cell.kernel.interrupt_kernel()

    (shown,) = run_cell("p.ops().to_pandas()['count'].tolist()")
    assert shown["text/plain"] == "[10]"
