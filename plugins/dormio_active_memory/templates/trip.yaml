description: A journey being planned.
sections:
  travellers: Who is going, and their needs.
  constraints: Dates, budget, visas and other limits.
  itinerary: The plan, day by day.
  bookings: What is booked, with references and cancellation terms.
  to_do: What is still to book, buy or pack.
