// No rule yet.
