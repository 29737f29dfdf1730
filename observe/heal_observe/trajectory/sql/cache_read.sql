SELECT session, stamp, figures FROM waste
