"""For `streamlit run`, which looks in this file for the assignment below."""

import streamlit as st

from ui import app as pages
from ui import server

app = st.App(pages.main, **server.set_up())
