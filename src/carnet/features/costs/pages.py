"""The page of what model calls cost."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from carnet.features.costs.accounting import Costs, costs, dollars
from carnet.views import vega
from carnet.web.caller import TheNotebook
from carnet.web.frame import page

router = APIRouter()
_DAYS_DRAWN = 60


@router.get("/costs")
def costs_page(request: Request, notebook: TheNotebook) -> HTMLResponse:
    found = costs(notebook, limit=30)
    return page(request, "costs.html", costs=found, dollars=dollars, figure=_by_day(found))


def _by_day(found: Costs) -> str | None:
    days = [{"day": day, "usd": total.usd} for day, total in found.days.items() if total.usd][-_DAYS_DRAWN:]
    if len(days) < 2:
        return None
    day = {"field": "day", "timeUnit": "utcyearmonthdate", "title": None, "axis": {"format": "%b %d", "grid": False}}
    spec = {
        "data": {"values": days},
        "mark": "bar",
        "encoding": {"x": day, "y": {"field": "usd", "type": "quantitative", "title": "US$ a day"}},
        "width": 560,
        "height": 130,
    }
    return vega.to_data_url(spec)
