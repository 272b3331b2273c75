"""What `live` compares with: the usual Streamlit chat, which streams inside the script."""

import streamlit as st
from openai import OpenAI

client = OpenAI(api_key="none")
if message := st.chat_input("Message the agent"):
    st.chat_message("user").write(message)
    messages = [{"role": "user", "content": message}]
    stream = client.chat.completions.create(model="scripted", messages=messages, stream=True)
    st.chat_message("assistant").write_stream(stream)
