"""What `pages` compares with: the usual Streamlit chat, which redraws all of its history."""

import sys
from pathlib import Path

import streamlit as st

from agent.state import Conversation, Run
from storage import Store


@st.cache_resource
def history(database: str, id: str) -> list[Run]:
    """Kept in memory, so that only drawing is measured."""
    return Conversation.of(id, Store(Path(database)).read(id)).runs


runs = history(*sys.argv[1:])
if st.button("Open", key="open"):
    for run in runs:
        st.chat_message("user").write(run.message)
        with st.chat_message("assistant"):
            with st.expander("Trace"):
                for step in run.steps:
                    st.write(step.reply.thought)
                    for call in step.calls:
                        st.code(f"{call.arguments}\n{call.ended and call.ended.observation.data}")
            st.write(run.answer or run.reason)
    st.button("Top", key="drawn")
