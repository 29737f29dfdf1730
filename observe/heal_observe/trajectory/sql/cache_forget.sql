DELETE FROM waste WHERE session = ?
