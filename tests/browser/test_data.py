import xlsxwriter
from playwright.sync_api import expect

from agent.attachments import attachments
from tests.support.endpoint import call, say

SALES = [
    ["Sales by region"],
    [],
    ["Region ", "Q2", "Q3"],
    ["EMEA", "$2,620", "$2,650"],
    [" 亚太", "$1,210", "$1,500"],
    ["Americas", "$3,400", "$3,710"],
    ["Total", "$7,230", "$7,860"],
]
GROWTH = 'SELECT Region, round(100 * (Q3 - Q2) / Q2) AS "growth.[%]" FROM sales ORDER BY 2 DESC'


def workbook(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(SALES):
            sheet.write_row(number, 0, row)
    return path


def attach(tab, path):
    with tab.page.expect_response(lambda response: "upload_file" in response.url):
        tab.page.get_by_test_id("stChatInput").locator("input[type=file]").set_input_files(path)


def test_from_a_messy_workbook_to_a_chart_and_a_saved_report(app, tab, tmp_path):
    app.endpoint.script(
        call("query_data", "I need growth by region.", sql=GROWTH),
        call("plot", sql=GROWTH, title="Growth in Q3"),
        call("write_file", path="report.md", content="# Q3\n亚太 grew 24%.\n"),
        say("**亚太** grew fastest, by 24%."),
    )
    attach(tab, workbook(tmp_path / "sales.xlsx"))
    tab.ask("Which region grew fastest? Save a report.")
    tab.sees("Creates report.md")
    rows = app.endpoint.observations(1)[0]["data"]["rows"]
    assert rows == [["亚太", 24], ["Americas", 9], ["EMEA", 1]]

    tab.page.reload()
    tab.sees(GROWTH, tab.trace)
    expect(tab.trace.get_by_role("table")).to_have_count(2)
    chart = tab.chat.get_by_test_id("stVegaLiteChart")
    expect(chart.locator(".role-mark path")).to_have_count(3)
    expect(chart.locator(".role-axis-label").first.locator("text")).to_have_text(
        ["亚太", "Americas", "EMEA"]
    )
    tab.click("Approve")
    tab.sees("亚太 grew fastest")
    assert "24%" in (app.files(tab.conversation) / "report.md").read_text("utf-8")


def test_a_doubt_is_shown_and_settled(app, tab, tmp_path):
    (file := tmp_path / "visits.csv").write_text("day,visits\n01/02/2026,5\n03/04/2026,7\n")
    attach(tab, file)
    tab.page.get_by_test_id("stChatInputSubmitButton").click()
    expect(tab.chat.locator(".sg-warning")).to_contain_text("visits.csv")
    tab.page.get_by_role("button", name="visits.csv").click()
    tab.page.get_by_role("combobox", name="Dates").click()
    tab.page.get_by_role("option", name="Day first").click()
    tab.click("Read it again")
    expect(tab.page.locator(".sg-warning")).to_have_count(0)
    (attachment,) = attachments(app.files(tab.conversation).parent)
    assert attachment.options.date_order == "day-first"
