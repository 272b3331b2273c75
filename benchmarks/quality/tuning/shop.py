"""An online shop's help desk."""

from agent import tool
from agent.tools.tool import ToolError

ORDERS = {
    "A1042": {"status": "shipped", "tracking_number": "ZX-77310", "sku": "LMP-8"},
    "B2210": {"status": "packing", "tracking_number": None, "sku": "KTL-3"},
}
PRODUCTS = {
    "LMP-8": {"name": "desk lamp", "price": 34.5, "supplier_id": "S-61"},
    "KTL-3": {"name": "kettle", "price": 27.99, "supplier_id": "S-15"},
}
SUPPLIERS = {"S-61": {"country": "Portugal"}, "S-15": {"country": "Vietnam"}}


def _find(table: dict, key: str, otherwise: str):
    if key not in table:
        raise ToolError(otherwise)
    return table[key]


@tool(risk="safe")
def get_order(order_id: str) -> dict:
    """Look up an order."""
    return _find(ORDERS, order_id, "No such order. Ids have no dash or #, and are in capitals.")


@tool(risk="safe")
def track_shipment(tracking_number: str) -> dict:
    """Find where a shipment is now."""
    places = {"ZX-77310": {"city": "Leipzig"}, "QP-20455": {"city": "Ghent"}}
    return _find(places, tracking_number, "Unknown tracking number. An order has its number.")


@tool(risk="safe")
def get_product(sku: str) -> dict:
    """Get a product's name, price and supplier."""
    return _find(PRODUCTS, sku, "No product has that SKU.")


@tool(risk="safe")
def get_supplier(supplier_id: str) -> dict:
    """Get the country that a supplier is in."""
    return _find(SUPPLIERS, supplier_id, "No supplier has that id.")


@tool
def cancel_order(order_id: str) -> str:
    """Cancel an order that has not been shipped."""
    return "Cancelled. The refund reference is R-5593."
